//! The macro that declares a table of keys.

/// Declares a table of keys: one typed constant for each row, and a static list of them all. A file can contain only
/// one table.
///
/// Each `group` gives the prefix of its keys' names, their section in the report, and the API call or file that they
/// are read from. Each row gives the constant, its type, the key's name after the prefix, the unit and a human-readable
/// label, optionally followed by calls to the methods of `Row`. See `model/keys.rs` for an example.
macro_rules! keys {
    (
        static $list:ident in $table:expr;
        $(group($prefix:literal, $section:literal, $origin:literal) {
            $($constant:ident: $type:ty = ($name:literal, $unit:ident, $label:literal)
                $(.$method:ident($($argument:expr)?))*;)*
        })*
    ) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($($constant,)*)* }

        pub(crate) static $list: &[$crate::model::key::KeyInfo] = &[$($(
            $crate::model::key::KeyInfo::new::<$type>(
                concat!($prefix, $name),
                &const { $crate::model::key::Group { table: $table, section: $section, origin: $origin } },
                Position::$constant as u16,
                $crate::model::row::Row::new($crate::model::Unit::$unit, $label)$(.$method($($argument)?))*,
            ),
        )*)*];

        $($(
            #[doc = concat!("`", $prefix, $name, "`: ", $label, ".")]
            pub const $constant: $crate::model::key::Key<$type> =
                $crate::model::key::Key::new(&$list[Position::$constant as usize]);
        )*)*
    };
}
pub(crate) use keys;
