//! Declares the `sycl.` keys, which hold the values that a SYCL runtime would report for a device.

use crate::model::key::{Table, keys};

keys! {
    static KEYS in Table::derived(80);
    group("sycl.", "SYCL", "") {
        SELECTOR: String = ("selector", Text, "SYCL device selector")
            .remark("for ONEAPI_DEVICE_SELECTOR").numbering().needs_runtimes();
        NAME: String = ("name", Text, "SYCL name");
        VENDOR: String = ("vendor", Text, "SYCL vendor");
        VENDOR_ID: u64 = ("vendor_id", Id, "SYCL vendor ID");
        VERSION: String = ("version", Text, "SYCL device version");
        DRIVER_VERSION: String = ("driver_version", Version, "SYCL driver version");
        MAX_COMPUTE_UNITS: u64 = ("max_compute_units", Count, "SYCL compute units").remark("EUs on Intel");
        MAX_CLOCK_FREQUENCY: u64 = ("max_clock_frequency", MHz, "SYCL max clock");
        MAX_WORK_ITEM_DIMENSIONS: u64 = ("max_work_item_dimensions", Count, "SYCL work-item dimensions");
        MAX_WORK_GROUP_SIZE: u64 = ("max_work_group_size", Count, "SYCL max workgroup size");
        MAX_NUM_SUB_GROUPS: u64 = ("max_num_sub_groups", Count, "SYCL max subgroups");
        MAX_SAMPLERS: u64 = ("max_samplers", Count, "SYCL max samplers");
        MAX_PARAMETER_SIZE: u64 = ("max_parameter_size", Bytes, "SYCL max parameter size");
        MAX_MEM_ALLOC_SIZE: u64 = ("max_mem_alloc_size", Bytes, "SYCL max allocation size");
        GLOBAL_MEM_SIZE: u64 = ("global_mem_size", Bytes, "SYCL global memory");
        GLOBAL_MEM_CACHE_SIZE: u64 = ("global_mem_cache_size", Bytes, "SYCL global cache size");
        GLOBAL_MEM_CACHE_LINE_SIZE: u64 = ("global_mem_cache_line_size", Bytes, "SYCL cache line size");
        LOCAL_MEM_SIZE: u64 = ("local_mem_size", Bytes, "SYCL local memory");
    }
}
