//! The JVM, reached through JNI. Only byte arrays cross, so all use of JNI is in this file.
//!
//! `docs/jvm.md` says why it runs in this process.
#![allow(unsafe_code, reason = "JNI is a C interface")]

use std::{
    ffi::{CString, c_void},
    io::{Cursor, Read},
    ptr::null_mut,
    sync::OnceLock,
};

use jni_sys::{
    JNI_OK, JNI_VERSION_10, JNIEnv, JNINativeInterface__1_2, JavaVM, JavaVMInitArgs, JavaVMOption, jclass,
    jint, jmethodID, jsize, jvalue,
};
use rowmill_sdk::{jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::zone_name;

use crate::home::{self, HOW_TO_GET_JAVA};

/// What `java/build.sh` has made.
const BRIDGE: &[u8] = include_bytes!("../java/bridge.jar");

const OPTIONS: [&str; 6] = [
    // Signals are the kernel's.
    "-Xrs",
    // The JVM would end the main thread's stack at its own default.
    "-Xss8m",
    // This would leave a file behind.
    "-XX:-UsePerfData",
    // Rows may go to standard output.
    "-XX:+DisplayVMOutputToStderr",
    "-Djava.awt.headless=true",
    // Derby would write a log into the working directory.
    "-Dderby.stream.error.method=java.io.OutputStream.nullOutputStream",
];

pub struct Machine {
    vm: *mut JavaVM,
    bridge: jclass,
    call: jmethodID,
}

// SAFETY: JNI lets any thread use the VM, a global reference and a method's id, and none of these is ever freed.
unsafe impl Send for Machine {}
// SAFETY: as for `Send`.
unsafe impl Sync for Machine {}

impl Machine {
    /// The process's one JVM. The first caller starts it, with `zone` as its default time zone.
    pub fn get(zone: &TimeZone) -> Result<&'static Self> {
        static MACHINE: OnceLock<Result<Machine>> = OnceLock::new();
        // The JVM takes the thread that creates it for its main one, so it gets one of its own.
        let start = || {
            let options = options(zone);
            std::thread::spawn(move || Self::start(&options))
                .join()
                .map_err(|_| error!("Java didn't start"))?
        };
        MACHINE.get_or_init(start).as_ref().map_err(Error::clone)
    }

    fn start(options: &[String]) -> Result<Self> {
        let path = home::find_library()?;
        let cannot_start = || format!("can't start the Java in {}", path.display());
        for runtime in home::c_runtime(&path) {
            // SAFETY: it is the JVM's own copy of the C runtime, which is never unloaded either.
            std::mem::forget(unsafe { libloading::Library::new(runtime) }.context(cannot_start)?);
        }
        // SAFETY: the library is a JVM, which is made to be loaded. It is never unloaded.
        let library = Box::leak(Box::new(unsafe { libloading::Library::new(&path) }.context(cannot_start)?));
        type Create =
            unsafe extern "system" fn(*mut *mut JavaVM, *mut *mut JNIEnv, *mut JavaVMInitArgs) -> jint;
        // SAFETY: JNI specifies this signature.
        let create = unsafe { library.get::<Create>(b"JNI_CreateJavaVM\0") }.context(cannot_start)?;

        let texts =
            options.iter().map(|option| CString::new(option.as_str())).collect::<Result<Vec<_>, _>>()?;
        let plain =
            |text: &CString| JavaVMOption { optionString: text.as_ptr().cast_mut(), extraInfo: null_mut() };
        let on_exit =
            JavaVMOption { optionString: c"exit".as_ptr().cast_mut(), extraInfo: exit_hook as *mut c_void };
        let mut options: Vec<_> = texts.iter().map(plain).chain([on_exit]).collect();
        let mut arguments = JavaVMInitArgs {
            version: JNI_VERSION_10,
            nOptions: options.len() as jint,
            options: options.as_mut_ptr(),
            ignoreUnrecognized: true,
        };
        let (mut vm, mut env) = (null_mut(), null_mut());
        // SAFETY: the arguments and their texts outlive the call.
        if unsafe { create(&mut vm, &mut env, &mut arguments) } != JNI_OK {
            return Err(Error::new(cannot_start()).help("check its version, and JAVA_TOOL_OPTIONS"));
        }
        Attachment { vm, env }.load_bridge().map_err(|error| error.context(cannot_start()))
    }

    /// Gives `request` to `Bridge.call`, and returns its reply.
    pub fn exchange(&self, request: &[u8]) -> Result<Vec<u8>> {
        thread_local!(static ATTACHMENT: std::cell::OnceCell<Result<Attachment>> = const { std::cell::OnceCell::new() });
        let exchange = |attachment: &std::cell::OnceCell<_>| match attachment.get_or_init(|| self.attach()) {
            Ok(attachment) => attachment.exchange(self, request),
            Err(error) => Err(error.clone()),
        };
        ATTACHMENT.try_with(exchange).map_err(|_| error!("the thread is ending, and can't call Java"))?
    }

    fn attach(&self) -> Result<Attachment> {
        let mut env = null_mut();
        // SAFETY: the VM is running.
        match unsafe { ((**self.vm).v1_4.AttachCurrentThreadAsDaemon)(self.vm, &mut env, null_mut()) } {
            JNI_OK => Ok(Attachment { vm: self.vm, env: env.cast() }),
            _ => Err(crate::failure::exhausted_heap()),
        }
    }
}

fn options(zone: &TimeZone) -> Vec<String> {
    let mut options = Vec::from(OPTIONS.map(String::from));
    options.extend(zone_name(zone).map(|name| format!("-Duser.timezone={name}")));
    // The default collector's threads would compete with the job's. The JVM refuses two choices.
    let has_collector = |name| std::env::var(name).is_ok_and(|options| options.contains("GC"));
    if !["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"].into_iter().any(has_collector) {
        options.push("-XX:+UseSerialGC".into());
    }
    options
}

/// The JVM calls this when Java code ends the process. Status 0 would pass for a job that has succeeded.
extern "system" fn exit_hook(status: jint) {
    rowmill_sdk::tracing::error!(
        "Java code has called System.exit({status}), so the run ends here, and work that was not committed is undone"
    );
    std::process::exit(1);
}

/// The current thread's membership of the JVM. Its raw pointers keep it on that thread.
struct Attachment {
    vm: *mut JavaVM,
    env: *mut JNIEnv,
}

impl Attachment {
    fn functions(&self) -> &JNINativeInterface__1_2 {
        // SAFETY: `env` is valid while the thread is attached, and every JVM has the functions of JNI 1.2.
        unsafe { &(**self.env).v1_2 }
    }

    /// Whether the last call has thrown. JNI allows few calls until that is cleared, which this does.
    fn has_thrown(&self) -> bool {
        // SAFETY: both may be called at any time.
        unsafe {
            let has_thrown = (self.functions().ExceptionCheck)(self.env);
            if has_thrown {
                (self.functions().ExceptionClear)(self.env);
            }
            has_thrown
        }
    }

    /// Defines the bridge's classes straight from memory. So none of them may extend another.
    fn load_bridge(&self) -> Result<Machine> {
        let (jni, env) = (self.functions(), self.env);
        let too_old = || error!("it can't load Rowmill's classes").help(HOW_TO_GET_JAVA);
        // SAFETY: the JDK has this class and this method, which takes no arguments.
        let loader = unsafe {
            let class = (jni.FindClass)(env, c"java/lang/ClassLoader".as_ptr());
            let signature = c"()Ljava/lang/ClassLoader;";
            let method =
                (jni.GetStaticMethodID)(env, class, c"getSystemClassLoader".as_ptr(), signature.as_ptr());
            (jni.CallStaticObjectMethodA)(env, class, method, null_mut())
        };
        let mut bridge = None;
        for (name, code) in bridge_files(".class")? {
            // SAFETY: the bytes outlive the call, and with no name the class's own is taken.
            let class = unsafe {
                (jni.DefineClass)(env, null_mut(), loader, code.as_ptr().cast(), code.len() as jsize)
            };
            if self.has_thrown() {
                return Err(too_old());
            }
            bridge = bridge.or((name == "rowmill/Bridge.class").then_some(class));
        }
        let bridge = bridge.ok_or_else(too_old)?;
        // SAFETY: `bridge` is a class that has just been defined.
        let (bridge, call) = unsafe {
            (
                (jni.NewGlobalRef)(env, bridge),
                (jni.GetStaticMethodID)(env, bridge, c"call".as_ptr(), c"([B)[B".as_ptr()),
            )
        };
        if self.has_thrown() { Err(too_old()) } else { Ok(Machine { vm: self.vm, bridge, call }) }
    }

    fn exchange(&self, machine: &Machine, request: &[u8]) -> Result<Vec<u8>> {
        let (jni, env) = (self.functions(), self.env);
        let length =
            jsize::try_from(request.len()).map_err(|_| error!("Java can't take more than 2 GiB at once"))?;
        // SAFETY: each array is checked for null, and is copied within its own length. The method takes one
        // byte array and returns another, or throws only when there is no memory to describe a failure.
        unsafe {
            let sent = (jni.NewByteArray)(env, length);
            let mut received = null_mut();
            if !sent.is_null() {
                (jni.SetByteArrayRegion)(env, sent, 0, length, request.as_ptr().cast());
                received =
                    (jni.CallStaticObjectMethodA)(env, machine.bridge, machine.call, &jvalue { l: sent });
                (jni.DeleteLocalRef)(env, sent);
            }
            if received.is_null() {
                self.has_thrown();
                return Err(crate::failure::exhausted_heap());
            }
            let length = (jni.GetArrayLength)(env, received);
            let mut reply = vec![0_u8; length as usize];
            (jni.GetByteArrayRegion)(env, received, 0, length, reply.as_mut_ptr().cast());
            (jni.DeleteLocalRef)(env, received);
            Ok(reply)
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: the thread is attached, and has no Java frames on its stack.
        unsafe { ((**self.vm).v1_1.DetachCurrentThread)(self.vm) };
    }
}

/// The name and the bytes of each file in the bridge's JAR that has this ending.
fn bridge_files(ending: &str) -> Result<Vec<(String, Vec<u8>)>> {
    let mut jar = zip::ZipArchive::new(Cursor::new(BRIDGE))?;
    let mut files = Vec::new();
    for position in 0..jar.len() {
        let mut file = jar.by_index(position)?;
        let (name, mut bytes) = (file.name()?.to_string(), Vec::new());
        if name.ends_with(ending) {
            file.read_to_end(&mut bytes)?;
            files.push((name, bytes));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    #[test]
    fn the_bridge_was_built_from_todays_sources() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("java");
        let packed = super::bridge_files(".java").unwrap();
        assert_eq!(packed.len(), fs::read_dir(folder.join("rowmill")).unwrap().count(), "run java/build.sh");
        for (name, source) in packed {
            assert!(fs::read(folder.join(&name)).unwrap() == source, "{name} has changed: run java/build.sh");
        }
    }
}
