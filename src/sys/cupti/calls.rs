//! The calling convention that CUPTI and NVPW share: one structure of parameters, which starts with its size.

use crate::sys::layout::VendorStruct;
use crate::sys::library::Library;
use std::ffi::c_void;

/// The parameters of one function.
pub trait Call: VendorStruct {
    /// The function's name.
    const FUNCTION: &str;

    /// Fills in `structSize`, which ends at the last field and is not `sizeof`.
    fn sized(self) -> Self;
}

/// Declares each function's structure.
macro_rules! calls {
    ($($name:ident = $function:literal $c_name:literal { $($fields:tt)* })*) => {
        $crate::sys::layout::vendor_structs! {
            $($name = $c_name { structSize: usize, pPriv: *const std::ffi::c_void, $($fields)* })*
        }

        /// Every function that takes one of these structures.
        pub const FUNCTIONS: &[&str] = &[$($function),*];

        $(impl super::calls::Call for $name {
            const FUNCTION: &str = $function;

            fn sized(self) -> Self {
                Self { structSize: <Self as $crate::sys::layout::VendorStruct>::USED_BYTES, ..self }
            }
        })*
    };
}
pub(super) use calls;

/// Declares constants whose C names start with `$prefix`.
macro_rules! constants {
    ($prefix:literal: $($name:ident = $value:literal,)*) => {
        $(pub const $name: u32 = $value;)*

        /// Checks the structures, functions and constants against `headers`.
        #[cfg(test)]
        fn assert_declared_in(headers: &[&str]) {
            let mut text = layout_assertions();
            $(text += concat!("static_assert(", $prefix, stringify!($name), " == ", $value, ", \"\");\n");)*
            text.extend(FUNCTIONS.iter().map(|name| format!("static_assert(sizeof &{name}, \"\");\n")));
            $crate::sys::layout::assert_compiles(headers, &text);
        }
    };
}
pub(super) use constants;

type Function = unsafe extern "C" fn(*mut c_void) -> u32;

/// A structure with room behind it. Given the size of an older release's structure, CUPTI writes the
/// defaults of the fields that have been added since.
#[repr(C)]
struct Padded<C>(C, [u64; 32]);

/// Some functions of one library.
pub struct Functions(Vec<(&'static str, Function)>);

impl Functions {
    #[cfg(test)]
    pub const NONE: Self = Self(Vec::new());

    /// The error is the name of one that is missing.
    pub fn bind(library: &Library, names: &[&'static str]) -> Result<Self, &'static str> {
        // SAFETY: `names` comes from `calls!`, whose functions all have this type.
        let bind = |&name: &&'static str| Ok((name, unsafe { library.symbol(name) }.ok_or(name)?));
        names.iter().map(bind).collect::<Result<_, _>>().map(Self)
    }

    /// Makes a call, and gives back its status and its parameters with the results in them. There is no
    /// status if the function is not one of these.
    ///
    /// # Safety
    /// The pointers in `parameters` must be as the function's documentation asks.
    pub unsafe fn call<C: Call>(&self, parameters: C) -> (Option<u32>, C) {
        let mut padded = Padded(parameters.sized(), [0; 32]);
        let function = self.0.iter().find(|(name, _)| *name == C::FUNCTION);
        // SAFETY: the function is the one for this structure, and the caller vouches for its pointers.
        (function.map(|(_, function)| unsafe { function((&raw mut padded).cast()) }), padded.0)
    }
}
