//! Declaring vendors' structures so that a test can compare them with the vendors' headers.

/// Declares `#[repr(C)]` structures, each with its C name. Fields have the names that C gives them.
/// Every field must be valid when zeroed.
macro_rules! vendor_structs {
    ($($(#[$doc:meta])* $name:ident = $c_name:literal { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[allow(non_snake_case, missing_docs)]
            pub struct $name { $(pub $field: $type),* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: the fields are integers, pointers and optional function pointers.
                    unsafe { std::mem::zeroed() }
                }
            }

            impl $crate::sys::layout::VendorStruct for $name {
                const USED_BYTES: usize = {
                    let ends = [$(std::mem::offset_of!($name, $field) + size_of::<$type>()),*];
                    ends[ends.len() - 1]
                };
            }
        )*

        /// C++ that compiles only if each field has our offset and size.
        #[cfg(test)]
        fn layout_assertions() -> String {
            let mut text = String::new();
            $($(
                text += &format!(
                    "static_assert(offsetof({0}, {1}) == {2} && sizeof((({0} *)0)->{1}) == {3}, \"{0}.{1}\");\n",
                    $c_name, stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>(),
                );
            )*)*
            text
        }
    };
}
pub(super) use vendor_structs;

/// A structure from [`vendor_structs`].
pub trait VendorStruct: Default {
    /// Its size without the padding after its last field.
    const USED_BYTES: usize;
}

/// Compiles `assertions` behind `headers`, with the include folder that `CLPMU_TEST_INCLUDE` names.
#[cfg(test)]
pub(super) fn assert_compiles(headers: &[&str], assertions: &str) {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("layout.cpp");
    let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
    std::fs::write(&source, format!("#include <stddef.h>\n{includes}{assertions}")).unwrap();
    let mut compiler = std::process::Command::new("c++");
    compiler.args(["-fsyntax-only", "-isystem"]).arg(std::env::var_os("CLPMU_TEST_INCLUDE").unwrap());
    let output = compiler.arg(&source).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
