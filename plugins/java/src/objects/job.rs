//! What reaches the job and the process: `globalMap`, the context, output, waiting and ending.

use std::{io::Write, time::Duration};

use rowmill_sdk::{Result, error, tracing};

use super::{Collection, hashed::Order};
use crate::{
    exception::throw,
    functions::format::{Format, format},
    run::{Env, Key, Space, Zone},
    table::{
        access::{Actor, Clock, Console, Machine, ReadContext, ReadGlobal, WriteContext, WriteGlobal},
        plain_functions,
    },
    value::{Val, Variant},
};

fn global(key: &str) -> Key {
    Key(Space::Global, key.into())
}

/// The entries of `globalMap`.
pub fn globals(env: &Env) -> Result<Vec<(Val, Val)>> {
    env.flush()?;
    env.run()?
        .global_keys()?
        .into_iter()
        .map(|key| env.get(&global(&key)).map(|value| (key.into(), value)))
        .collect()
}

fn spelled(value: &Val, env: &Env) -> Result<String> {
    let mut text = String::new();
    value.write(&mut text, env.zone()).map(|()| text)
}

plain_functions!(
    /// The job's name.
    #[java("const .jobName")]
    fn job_name(zone: &Zone) -> &str {
        &zone.job.name
    }

    /// The project's name.
    #[java("const .projectName")]
    fn project_name(zone: &Zone) -> &str {
        &zone.job.project
    }

    /// The named context that the job runs with.
    #[java("const .contextStr")]
    fn context_name(clock: Clock) -> Result<String> {
        Ok(clock.job()?.context_name.clone())
    }

    /// What stands for this run.
    #[java("const .pid")]
    fn pid(clock: Clock) -> Result<String> {
        Ok(clock.job()?.pid.clone())
    }

    /// The `pid` of the job that started this one.
    #[java("const .fatherPid")]
    fn father_pid(clock: Clock) -> Result<String> {
        Ok(clock.job()?.father_pid.clone())
    }

    /// The `pid` of the outermost job.
    #[java("const .rootPid")]
    fn root_pid(clock: Clock) -> Result<String> {
        Ok(clock.job()?.root_pid.clone())
    }

    #[java("static globalMap.get")]
    pub fn get(key: &str, globals: ReadGlobal) -> Result<Val> {
        globals.get(&global(key))
    }

    #[java("static globalMap.getOrDefault")]
    fn get_or(key: &str, default: &Val, globals: ReadGlobal) -> Result<Val> {
        get(key, globals).map(|value| if value.is_null() { default.clone() } else { value })
    }

    /// Whether it holds anything but null for the key.
    #[java("static globalMap.containsKey")]
    fn contains(key: &str, globals: ReadGlobal) -> Result<bool> {
        Ok(!get(key, globals)?.is_null())
    }

    #[java("static globalMap.put")]
    pub fn put(key: &str, value: &Val, globals: WriteGlobal) -> Result<Val> {
        let key = global(key);
        let old = globals.get(&key)?;
        globals.set(&key, value.clone());
        Ok(old)
    }

    #[java("static globalMap.remove")]
    pub fn remove(key: &str, globals: WriteGlobal) -> Result<Val> {
        globals.flush()?;
        globals.run()?.remove_global(key.into()).map(Val::from)
    }

    /// A context value as text, or null if there is none of that name.
    #[java("static context.getProperty", "static context.get")]
    fn get_property(name: &str, context: ReadContext) -> Result<Option<String>> {
        let value = match context.get(&Key(Space::Context, name.into())) {
            Err(_) if !has_property(name, context)? => Val::NULL,
            found => found?,
        };
        match value.variant() {
            Variant::Null => Ok(None),
            Variant::Object => spelled(&value, &context).map(Some),
            _ => Ok(Some(rowmill_sdk::Value::from(value).to_string())),
        }
    }

    #[java("static context.getProperty")]
    fn get_property_or(name: &str, default: Option<&str>, context: ReadContext) -> Result<Option<String>> {
        Ok(get_property(name, context)?.or(default.map(String::from)))
    }

    #[java("static context.containsKey")]
    fn has_property(name: &str, context: ReadContext) -> Result<bool> {
        Ok(context.run()?.context()?.iter().any(|entry| entry.name == name))
    }

    /// The names of the context's variables.
    #[java("static context.keySet -> Set<String>", "static context.stringPropertyNames -> Set<String>")]
    fn property_names(context: ReadContext) -> Result<Collection> {
        let names: Vec<Val> = context.run()?.context()?.into_iter().map(|entry| entry.name.into()).collect();
        Collection::set(Order::Hashed, &names).map(Collection::frozen)
    }

    /// It does nothing, since `getProperty` always sees the latest values.
    #[java("static context.synchronizeContext")]
    fn synchronize_context(_context: ReadContext) {}

    #[java("static context.setProperty", "static context.put")]
    fn set_property(name: &str, value: &Val, context: WriteContext) -> Result<()> {
        context.set(&Key(Space::Context, name.into()), value.clone());
        // The kernel converts it to the declared type, or refuses it.
        context.flush()
    }

    #[java("static System.out.print")]
    pub fn print(value: &Val, console: Console) -> Result<()> {
        console.print(|out| value.write(out, console.zone()))
    }

    #[java("static System.out.println")]
    fn print_line(value: &Val, console: Console) -> Result<()> {
        print(value, console).and_then(|()| end_line(console))
    }

    #[java("static System.out.println")]
    fn end_line(console: Console) -> Result<()> {
        print(&"\n".into(), console)
    }

    #[java("static System.out.flush", "static System.err.flush")]
    fn flush(console: Console) -> Result<()> {
        console.flush()
    }

    #[java("static System.err.print")]
    fn print_error(value: &Val, actor: Actor) -> Result<()> {
        actor.flush()?;
        Ok(std::io::stderr().write_all(actor.run()?.mask(spelled(value, &actor)?)?.as_bytes())?)
    }

    #[java("static System.err.println")]
    pub fn print_error_line(value: &Val, actor: Actor) -> Result<()> {
        print_error(&(spelled(value, &actor)? + "\n").into(), actor)
    }

    #[java("static log.debug", "static log.trace")]
    fn log_debug(value: &Val, actor: Actor) -> Result<()> {
        spelled(value, &actor).map(|text| tracing::debug!("{text}"))
    }

    #[java("static log.info")]
    fn log_info(value: &Val, actor: Actor) -> Result<()> {
        spelled(value, &actor).map(|text| tracing::info!("{text}"))
    }

    #[java("static log.warn")]
    fn log_warning(value: &Val, actor: Actor) -> Result<()> {
        spelled(value, &actor).map(|text| tracing::warn!("{text}"))
    }

    #[java("static log.error", "static log.fatal")]
    fn log_error(value: &Val, actor: Actor) -> Result<()> {
        spelled(value, &actor).map(|text| tracing::error!("{text}"))
    }

    /// Logs the exception after the message.
    #[java("static log.error", "static log.fatal")]
    fn log_failure(value: &Val, exception: &Val, actor: Actor) -> Result<()> {
        tracing::error!("{}: {}", spelled(value, &actor)?, spelled(exception, &actor)?);
        Ok(())
    }

    /// Waits for some milliseconds.
    #[java("static Thread.sleep")]
    fn sleep(milliseconds: i64, actor: Actor) -> Result<()> {
        let Ok(milliseconds) = milliseconds.try_into() else {
            throw!(IllegalArgumentException, "it can't wait for {milliseconds} ms")
        };
        actor.flush()?;
        actor.run()?.sleep(Duration::from_millis(milliseconds))
    }

    #[java("operator enterMonitor")]
    fn enter_monitor(clock: Clock) -> Result<()> {
        clock.enter_monitor()
    }

    #[java("operator leaveMonitor")]
    fn leave_monitor(clock: Clock) -> Result<()> {
        clock.leave_monitor()
    }

    /// Fails the job with this exit status.
    #[java("static System.exit")]
    fn exit(status: i32, _actor: Actor) -> Result<()> {
        Err(error!("the job called `System.exit({status})`").with_exit_code(status))
    }

    /// A variable of the environment, or null.
    #[java("static System.getenv")]
    fn environment(name: &str, _machine: Machine) -> Option<String> {
        std::env::var(name).ok()
    }

    #[java("static System.lineSeparator")]
    pub fn line_separator() -> &'static str {
        if cfg!(windows) { "\r\n" } else { "\n" }
    }

    #[java("static System.out.printf", "static System.out.format")]
    fn print_formatted(pattern: &Format, console: Console, text: &mut String, values: &[Val]) -> Result<()> {
        print(&format(pattern, console.zone(), text, values)?.into(), console)
    }

    #[java("static System.err.printf", "static System.err.format")]
    fn print_error_formatted(
        pattern: &Format,
        actor: Actor,
        text: &mut String,
        values: &[Val],
    ) -> Result<()> {
        print_error(&format(pattern, actor.zone(), text, values)?.into(), actor)
    }

    #[java("static System.err.println")]
    fn end_error_line(actor: Actor) -> Result<()> {
        print_error(&"\n".into(), actor)
    }

    /// It does nothing.
    #[java("static System.gc")]
    fn collect_garbage() {}
);
