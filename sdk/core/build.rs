//! Tells the kernel's build whether packs are being built with it. See `kernel/build.rs`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_PACK").is_some() {
        println!("cargo::metadata=with_packs=true");
    }
}
