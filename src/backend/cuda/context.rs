//! The CUDA keys that can only be read inside a context. They are read only under `--active`.

use std::cell::OnceCell;

use super::api::{Api, Context};
use super::bindings::*;
use super::facts::BACKEND;
use crate::backend::call::{Memory, Outcome, once};
use crate::backend::reporter::facts;
use crate::model::key::Table;

/// A device's CUDA context, or the error that prevented opening the context.
pub(super) struct DeviceContext<'a> {
    context: Outcome<Context<'a>>,
    memory: OnceCell<Outcome<Memory<usize>>>,
}

impl<'a> DeviceContext<'a> {
    pub fn new(api: &'a Api<'a>, device: CUdevice) -> DeviceContext<'a> {
        DeviceContext { context: api.context(device), memory: OnceCell::new() }
    }

    fn limit(&self, limit: CUlimit) -> Outcome<usize> {
        self.context.as_ref().map_err(Clone::clone)?.limit(limit)
    }

    fn memory(&self) -> Outcome<&Memory<usize>> {
        once(&self.memory, || self.context.as_ref().map_err(Clone::clone)?.memory())
    }
}

facts! {
    static CONTEXT_KEYS in Table::of(BACKEND, 1);
    read from context: &DeviceContext;
    group("cuda.limit.", "CUDA context", "cuCtxGetLimit") {
        LIMIT_STACK_SIZE: usize = ("stackSize", Bytes, "Stack size per thread").active()
            => context.limit(CU_LIMIT_STACK_SIZE)?;
        LIMIT_PRINTF_FIFO_SIZE: usize = ("printfFifoSize", Bytes, "printf FIFO size").active()
            => context.limit(CU_LIMIT_PRINTF_FIFO_SIZE)?;
        LIMIT_MALLOC_HEAP_SIZE: usize = ("mallocHeapSize", Bytes, "malloc heap size").active()
            => context.limit(CU_LIMIT_MALLOC_HEAP_SIZE)?;
        LIMIT_DEV_RUNTIME_SYNC_DEPTH: usize = ("devRuntimeSyncDepth", Count, "Device runtime sync depth")
            .remark("unsupported from sm_90").active() => context.limit(CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH)?;
        LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT: usize
            = ("devRuntimePendingLaunchCount", Count, "Max pending device launches")
            .active() => context.limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)?;
    }
    group("cuda.memInfo.", "CUDA context", "cuMemGetInfo") {
        MEM_INFO_TOTAL: usize = ("total", Bytes, "Total memory in a context").active() => context.memory()?.total;
        MEM_INFO_FREE: usize = ("free", Bytes, "Free memory in a context")
            .remark("excludes the memory that the context uses").volatile().active() => context.memory()?.free;
    }
}
