//! The keys that help explain why a GPU has no compute driver. They are read only for a GPU that has no driver or uses
//! nouveau.

use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::Missing;
use crate::model::key::Table;
use crate::os::{self, Module};

facts! {
    static MODULE_KEYS in Table::of(BACKEND, 4);
    read from module: &Option<Module>;
    group("kernel.module.", "Kernel", "/sys/module") {
        MODULE_LOADED: String = ("loaded", Text, "Loaded compute driver").remark("not bound to this GPU")
            => module.as_ref().ok_or_else(Missing::not_applicable)?.name;
        MODULE_VERSION: String = ("version", Version, "Loaded driver's version")
            => module.as_ref().ok_or_else(Missing::not_applicable)?.version.clone()?;
        MODULE_MUST_BE_SIGNED: bool = ("must_be_signed", Bool, "Only signed modules load")
            => os::loads_only_signed_modules().ok_or_else(Missing::not_applicable)?;
    }
    group("kernel.", "Kernel", "/sys/firmware/efi/efivars") {
        SECURE_BOOT: bool = ("secure_boot", Bool, "Secure Boot")
            => os::is_secure_boot_on().ok_or_else(Missing::not_applicable)?;
    }
}
