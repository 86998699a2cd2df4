//! Under the `regenerate-bindings` feature, this rewrites `src/sys` from the vendors' headers, whose folders go
//! in `BINDGEN_EXTRA_CLANG_ARGS` (see docs/architecture.md).

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The unwinder goes inside the binary, which then needs libc alone and starts sooner, as does each probe.
    if std::env::var("CARGO_CFG_TARGET_ENV").as_deref() == Ok("gnu") {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    #[cfg(feature = "regenerate-bindings")]
    for bindings in regenerate::ALL {
        bindings.write();
    }
}

#[cfg(feature = "regenerate-bindings")]
mod regenerate {
    pub struct Bindings {
        module: &'static str,
        library: &'static str,
        header: &'static str,
        /// Space-separated patterns of the functions, types and constants to keep.
        items: &'static str,
    }

    pub const ALL: [Bindings; 4] = [
        Bindings {
            module: "level_zero",
            library: "LevelZero",
            header: "#include <level_zero/ze_api.h>\n#include <level_zero/zes_api.h>",
            items: "zeInit zeInitDrivers zeDriverGet zeDriverGetApiVersion zeDriverGetProperties \
                    zeDriverGetExtensionProperties zeDriverGetExtensionFunctionAddress zeDeviceGet \
                    zeDeviceGetSubDevices zeDeviceGetProperties zeDeviceGetComputeProperties \
                    zeDeviceGetModuleProperties zeDeviceGetMemoryProperties zeDeviceGetMemoryAccessProperties \
                    zeDeviceGetCacheProperties zeDeviceGetImageProperties zeDeviceGetCommandQueueGroupProperties \
                    zeDevicePciGetPropertiesExt zeDeviceCanAccessPeer zesInit zesDriverGet zesDeviceGet \
                    zesDeviceGetProperties zesDeviceEnumMemoryModules zesMemoryGetProperties zesMemoryGetState \
                    zesDeviceEnumFabricPorts zesFabricPortGetProperties zesFabricPortGetState \
                    ze_device_ip_version_ext_t ze_eu_count_ext_t ze_device_memory_ext_properties_t \
                    ze_device_cache_line_size_ext_t zes_device_ext_properties_t",
        },
        Bindings {
            module: "hip",
            library: "Hip",
            // The header renames the plain symbol to the new layout's. The libraries keep it, with the old layout.
            header: "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>\n#include <hip/hip_deprecated.h>\n\
                     #undef hipGetDeviceProperties\nhipError_t hipGetDeviceProperties(hipDeviceProp_tR0000*, int);",
            items: "hipRuntimeGetVersion hipGetDeviceCount hipGetDeviceProperties hipGetDevicePropertiesR0600 \
                    hipDeviceGetAttribute hipDeviceGetPCIBusId hipDeviceGetUuid hipSetDevice hipMemGetInfo \
                    hipDeviceCanAccessPeer",
        },
        Bindings {
            module: "cuda",
            library: "Cuda",
            header: "#include <cuda.h>",
            items: "cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetUuid \
                    cuDeviceGetUuid_v2 cuDeviceGetPCIBusId cuDeviceTotalMem_v2 cuDeviceGetAttribute \
                    cuDeviceCanAccessPeer cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent \
                    cuCtxGetLimit cuMemGetInfo_v2",
        },
        Bindings {
            module: "opencl",
            library: "OpenCl",
            header: "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl.h>\n#include <CL/cl_ext.h>",
            items: "clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clGetExtensionFunctionAddress \
                    CL_DEVICE_.* CL_DRIVER_VERSION CL_PLATFORM_.*",
        },
    ];

    impl Bindings {
        pub fn write(&self) {
            let builder = bindgen::builder()
                .header_contents("wrapper.h", self.header)
                .dynamic_library_name(self.library)
                .generate_comments(false)
                .prepend_enum_name(false)
                .derive_debug(false)
                .derive_default(true)
                .wrap_unsafe_ops(true);
            self.items
                .split_whitespace()
                .fold(builder, |builder, item| builder.allowlist_item(item))
                .generate()
                .unwrap_or_else(|error| panic!("cannot read the {} headers: {error}", self.module))
                .write_to_file(format!("src/sys/{}.rs", self.module))
                .expect("src/sys is writable");
        }
    }
}
