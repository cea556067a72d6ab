//! The macro that carries a trait across the boundary.

/// Declares a trait, and a reference type whose methods call it in whichever library implements it.
///
/// Arguments and results are serde values, and may hold batches, blobs, handles and other such
/// references. Every method can fail, so `-> T` stands for `-> Result<T>`. To stay compatible, add
/// methods, and add fields with defaults to structs, but never change a method's arguments.
///
/// ```
/// rowmill_sdk::interface! {
///     /// Gives exchange rates.
///     pub trait Rates => RatesRef {
///         /// What one euro buys.
///         fn rate(currency: String) -> f64;
///     }
/// }
///
/// struct Pegged;
///
/// impl Rates for Pegged {
///     fn rate(&self, _currency: String) -> rowmill_sdk::Result<f64> {
///         Ok(1.5)
///     }
/// }
///
/// assert_eq!(RatesRef::new(Pegged).rate("CHF".into()).unwrap(), 1.5);
/// ```
#[macro_export]
macro_rules! interface {
    (
        $(#[$about:meta])*
        $visibility:vis trait $name:ident => $reference:ident {
            $($(#[$doc:meta])* fn $method:ident($($argument:ident: $kind:ty),* $(,)?) -> $result:ty;)*
        }
    ) => {
        $(#[$about])*
        $visibility trait $name: Send + Sync + 'static {
            $($(#[$doc])* fn $method(&self, $($argument: $kind),*) -> $crate::Result<$result>;)*
        }

        #[doc = concat!("A [`", stringify!($name), "`] that may live in another library.")]
        #[derive(Clone, Debug, $crate::serde::Serialize)]
        #[serde(crate = "::rowmill_sdk::serde", transparent)]
        $visibility struct $reference(pub $crate::Handle);

        impl<'de> $crate::serde::Deserialize<'de> for $reference {
            fn deserialize<D: $crate::serde::Deserializer<'de>>(from: D) -> ::std::result::Result<Self, D::Error> {
                let handle = <$crate::Handle as $crate::serde::Deserialize>::deserialize(from)?;
                Ok(Self($crate::boundary::translate::translated(stringify!($reference), handle)))
            }
        }

        impl $reference {
            #[doc(hidden)]
            #[allow(dead_code, reason = "only the kernel relays calls")]
            pub fn relay_call(
                relay: &impl $crate::boundary::translate::Relay,
                method: &str,
                request: $crate::boundary::abi::Packet,
            ) -> $crate::Result<$crate::boundary::abi::Packet> {
                match method {
                    $(stringify!($method) => relay.pass::<($($kind,)*), $result>(method, request),)*
                    _ => Err($crate::boundary::unknown_method(method)),
                }
            }

            /// Offers `value` to other libraries.
            pub fn new(value: impl $name) -> Self {
                Self::sharing(::std::sync::Arc::new(value))
            }

            /// Offers `value` to other libraries, while this one keeps it too.
            pub fn sharing<T: $name>(value: ::std::sync::Arc<T>) -> Self {
                Self($crate::Handle::serving(value, |value, method, request| {
                    match (value.downcast_ref::<T>(), method) {
                        $((Some(value), stringify!($method)) => $crate::boundary::serve(
                            request,
                            |($($argument,)*): ($($kind,)*)| <T as $name>::$method(value, $($argument),*),
                        ),)*
                        _ => Err($crate::boundary::unknown_method(method)),
                    }
                }))
            }

            $(
                $(#[$doc])*
                pub fn $method(&self, $($argument: $kind),*) -> $crate::Result<$result> {
                    self.0.call(stringify!($method), &($($argument,)*))
                }
            )*
        }
    };
}
