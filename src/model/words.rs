//! The macro that declares enums whose variants are saved in a snapshot as strings.

/// Declares an enum whose variants are serialized as strings. A string that only a newer gpuq recognizes is kept in the
/// `Other` variant, and is written back unchanged.
macro_rules! words {
    ($(#[$attribute:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
            /// A value that only a newer gpuq recognizes.
            #[serde(untagged)]
            Other(String),
        }

        impl $name {
            pub(crate) const WORDS: &[&str] = &[$($text),*];

            /// Returns the string that represents this value in JSON.
            pub fn name(&self) -> &str {
                match self {
                    $($name::$variant => $text,)*
                    $name::Other(text) => text,
                }
            }
        }
    };
}
pub(super) use words;
