//! What a pack offers, and its entry point.

use crate::{
    Component, Descriptor, Handle, Plan, Result, Run, Work,
    boundary::{self, abi::Object},
    error,
    function::{self, Lifted},
    language::{Function, LanguageRef},
    protocol::{Json, Pack, PackRef, PlanRequest, Planned},
};

/// Makes this `cdylib` crate a pack, and lists what it offers. All but `name` is optional.
///
/// ```text
/// rowmill_sdk::pack! {
///     name: "shop",
///     needs: ["state"],                           // what the kernel must be able to do
///     components: { tPrice: Price },              // types that implement `Component`
///     functions: { withTax: with_tax },           // functions marked `#[function]`
///     commands: { "stock": stock => "Counts" },   // fn(Vec<String>) -> Result<i32>, and its help line
///     services: { "sql/shop": driver },           // fn() -> Handle, for other packs to find
///     language: Java,                             // a value that implements `Language`
/// }
/// ```
#[cfg(feature = "pack")]
#[macro_export]
macro_rules! pack {
    (
        name: $name:literal
        $(, needs: [$($need:literal),* $(,)?])?
        $(, components: { $($component:ident: $settings:ty),* $(,)? })?
        $(, functions: { $($function:ident: $lifted:ty),* $(,)? })?
        $(, commands: { $($command:literal: $main:expr => $about:literal),* $(,)? })?
        $(, services: { $($service:literal: $provide:expr),* $(,)? })?
        $(, language: $language:expr)?
        $(,)?
    ) => {
        const _: () = {
            use $crate::boundary::abi;

            const LISTED: &str = concat!(
                "name ", $name, "\nversion ", env!("CARGO_PKG_VERSION"), "\nabi 1\n",
                $($("needs ", $need, "\n",)*)?
                $($("component ", stringify!($component), "\n",)*)?
                $($("function ", stringify!($function), "\n",)*)?
                $($("command ", $command, " ", $about, "\n",)*)?
                $($("service ", $service, "\n",)*)?
                $("language ", stringify!($language), "\n",)?
            );
            const MANIFEST: &[&str] = {
                use ::std::env::consts::{ARCH, OS};
                &[LISTED, "target ", ARCH, "-", OS, $crate::TARGET_SUFFIX, "\n"]
            };

            // The kernel reads this section from the file, without running any of the pack's code.
            #[unsafe(no_mangle)]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,.rowmill"))]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".rowmill"))]
            static ROWMILL_MANIFEST: [u8; $crate::joined_length(MANIFEST)] = $crate::joined(MANIFEST);

            extern "C" fn open(host: abi::Object) -> abi::Object {
                $crate::Offer::default()
                    $($(.component::<$settings>(stringify!($component)))*)?
                    $($(.function::<$lifted>(stringify!($function)))*)?
                    $($(.command($command, $main))*)?
                    $($(.service($service, $provide))*)?
                    $(.language(|| $crate::language::LanguageRef::new($language)))?
                    .open(host, module_path!())
            }

            abi::export!(open);
        };
    };
}

/// What follows the processor and the system in a pack's target.
pub const TARGET_SUFFIX: &str = if cfg!(target_env = "musl") { "-musl" } else { "" };

/// The bytes in all of `texts`.
pub const fn joined_length(texts: &[&str]) -> usize {
    match texts {
        [] => 0,
        [first, rest @ ..] => first.len() + joined_length(rest),
    }
}

/// `texts` as one array, which a static can hold in place.
pub const fn joined<const LENGTH: usize>(mut texts: &[&str]) -> [u8; LENGTH] {
    let mut bytes = [0; LENGTH];
    while let [first, rest @ ..] = texts {
        let (_, unfilled) = bytes.split_at_mut(LENGTH - joined_length(texts));
        unfilled.split_at_mut(first.len()).0.copy_from_slice(first.as_bytes());
        texts = rest;
    }
    bytes
}

/// One component's functions, with its type erased.
struct Entry {
    describe: fn() -> Descriptor,
    plan: fn(Json, &Plan) -> Result<Work>,
    prime: fn(Json, &Run) -> Result<()>,
    recheck: fn(Json, &Plan) -> Result<()>,
}

type Main = fn(Vec<String>) -> Result<i32>;
type Named<T> = Vec<(&'static str, T)>;

/// What [`pack!`] lists.
#[derive(Default)]
pub struct Offer {
    components: Named<Entry>,
    functions: Named<fn(&str) -> Function>,
    commands: Named<Main>,
    services: Named<fn() -> Handle>,
    language: Option<fn() -> LanguageRef>,
}

#[allow(missing_docs, reason = "only `pack!` calls these")]
impl Offer {
    pub fn component<C: Component>(mut self, name: &'static str) -> Self {
        let entry = Entry {
            describe: || C::describe().with_settings::<C>(),
            plan: |settings, plan| serde_json::from_value::<C>(settings)?.plan(plan),
            prime: |settings, run| serde_json::from_value::<C>(settings)?.prime(run),
            recheck: |settings, plan| serde_json::from_value::<C>(settings)?.recheck(plan),
        };
        self.components.push((name, entry));
        self
    }

    pub fn function<F: Lifted>(mut self, name: &'static str) -> Self {
        self.functions.push((name, function::offer::<F>));
        self
    }

    pub fn command(mut self, name: &'static str, main: Main) -> Self {
        self.commands.push((name, main));
        self
    }

    pub fn service(mut self, name: &'static str, provide: fn() -> Handle) -> Self {
        self.services.push((name, provide));
        self
    }

    pub fn language(self, language: fn() -> LanguageRef) -> Self {
        Self { language: Some(language), ..self }
    }

    pub fn open(self, host: Object, pack_crate: &'static str) -> Object {
        boundary::silence_guarded_panics();
        let host = boundary::host::keep(host);
        boundary::log::forward_to(host, pack_crate);
        PackRef::new(self).0.into()
    }
}

fn find<'a, T>(offered: &'a Named<T>, name: &str) -> Result<&'a T> {
    let found = offered.iter().find(|(offered_name, _)| *offered_name == name);
    found.map(|(_, item)| item).ok_or_else(|| error!("the pack does not offer `{name}`"))
}

impl Pack for Offer {
    fn describe(&self, component: String) -> Result<Descriptor> {
        Ok((find(&self.components, &component)?.describe)())
    }

    fn plan(&self, component: String, settings: Json, request: PlanRequest) -> Result<Planned> {
        let plan = Plan::new(request);
        let work = (find(&self.components, &component)?.plan)(settings, &plan);
        Ok(plan.conclude(work))
    }

    fn prime(&self, component: String, settings: Json, run: Run) -> Result<()> {
        (find(&self.components, &component)?.prime)(settings, &run)
    }

    fn recheck(&self, component: String, settings: Json, request: PlanRequest) -> Result<()> {
        (find(&self.components, &component)?.recheck)(settings, &Plan::new(request))
    }

    fn command(&self, name: String, arguments: Vec<String>) -> Result<i32> {
        find(&self.commands, &name)?(arguments)
    }

    fn service(&self, name: String) -> Result<Handle> {
        Ok(find(&self.services, &name)?())
    }

    fn function(&self, name: String) -> Result<Function> {
        Ok(find(&self.functions, &name)?(&name))
    }

    fn language(&self) -> Result<LanguageRef> {
        self.language.map(|language| language()).ok_or_else(|| error!("the pack offers no language"))
    }
}
