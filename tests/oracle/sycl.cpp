// Prints the values that the real SYCL runtime reports, as lines of "BACKEND:DEVICE<tab>KEY<tab>VALUE".
// It builds with a standard g++.
#include <iostream>
#include <sycl/sycl.hpp>

#define SHOW(name) std::cout << prefix << #name "\t" << device.get_info<sycl::info::device::name>() << "\n"

int main() {
    int index = 0;
    for (const sycl::device &device : sycl::device::get_devices()) {
        bool is_opencl = device.get_backend() == sycl::backend::opencl;
        std::string number = std::to_string(index++), prefix = (is_opencl ? "opencl:" : "level-zero:") + number + "\tsycl.";
        std::cout << prefix << "selector\t" << (is_opencl ? "opencl:" : "level_zero:") << number << "\n";
        SHOW(name), SHOW(vendor), SHOW(vendor_id), SHOW(version), SHOW(driver_version), SHOW(max_clock_frequency);
        SHOW(max_mem_alloc_size), SHOW(max_compute_units), SHOW(max_work_item_dimensions), SHOW(max_work_group_size);
        SHOW(local_mem_size), SHOW(max_num_sub_groups), SHOW(max_samplers), SHOW(max_parameter_size);
        SHOW(global_mem_cache_size), SHOW(global_mem_cache_line_size), SHOW(global_mem_size);
    }
}
