//! The keys that help explain why a GPU has no compute driver. They are read only for a GPU that has no driver or uses
//! nouveau.

use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Hardware, Missing, Reading, Record};
use crate::os::{self, Module};

pub(super) struct Modules {
    loaded: Option<Module>,
    /// The name of the module that the GPU needs, if that module is not loaded. For Intel, which has two modules, the
    /// name is unknown.
    unloaded: Reading<&'static str>,
}

impl Modules {
    pub(super) fn of(vendor: u32) -> Modules {
        let loaded = os::loaded_module(vendor);
        let unloaded = match Hardware::with_pci_id(vendor).map(|hardware| hardware.gpu_drivers) {
            Some(&[name]) if loaded.is_none() => Ok(name),
            _ => Err(Missing::not_applicable()),
        };
        Modules { loaded, unloaded }
    }
}

fn kernel_record((release, has_module): (String, bool)) -> Record {
    Record::default().with("release", Some(release)).with("has_module", Some(has_module))
}

facts! {
    static MODULE_KEYS in Table::of(BACKEND, 4);
    read from modules: &Modules;
    group("kernel.module.", "Kernel", "/sys/module") {
        MODULE_LOADED: String = ("loaded", Text, "Loaded compute driver").remark("not bound to this GPU")
            => modules.loaded.as_ref().ok_or_else(Missing::not_applicable)?.name;
        MODULE_VERSION: String = ("version", Version, "Loaded driver's version")
            => modules.loaded.as_ref().ok_or_else(Missing::not_applicable)?.version.clone()?;
        MODULE_MUST_BE_SIGNED: bool = ("must_be_signed", Bool, "Only signed modules load")
            => os::loads_only_signed_modules().ok_or_else(Missing::not_applicable)?;
    }
    group("kernel.module.", "Kernel", "/lib/modules") {
        MODULE_KERNELS: Vec<Record> = ("kernels", Count, "Installed kernels")
            .remark("release and has_module, if a kernel has the compute driver and the driver is not loaded")
            => os::kernels_with_module(modules.unloaded.clone()?)?.into_iter().map(kernel_record).collect::<Vec<_>>();
    }
    group("kernel.module.", "Kernel", "/var/lib/dkms and /usr/src/akmods") {
        MODULE_BUILDER: String = ("builder", Text, "Tool that builds the driver").remark("dkms or akmods")
            => os::module_builder(modules.unloaded.clone()?).ok_or_else(Missing::not_applicable)?;
    }
    group("kernel.", "Kernel", "/sys/firmware/efi/efivars") {
        SECURE_BOOT: bool = ("secure_boot", Bool, "Secure Boot")
            => os::is_secure_boot_on().ok_or_else(Missing::not_applicable)?;
    }
}
