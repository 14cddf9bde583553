//! The dumps and workers are embedded, so adding or removing one must rebuild the crate.

fn main() {
    println!("cargo::rerun-if-changed=dumps");
    println!("cargo::rerun-if-changed=workers");
}
