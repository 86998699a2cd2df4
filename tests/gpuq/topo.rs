//! `gpuq topo`: the matrix of links and peer access between GPUs.

use crate::support::{Machine, Run, oracle};

fn links(machine: &Machine, options: &str) -> Vec<String> {
    let matrix = machine.run(&format!("topo {options}")).exits(0).out;
    let rows = matrix.lines().skip(1).take_while(|line| !line.is_empty());
    rows.map(|row| row.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn xgmi_and_pcie_agree_with_hip_6_3_with_hip_5_7() {
    let machine = Machine::new("mi210 mi210 rx6900xt mi210,hive=9 mi210,hive=9 mi210,hive=0").hip("6.3");
    let expected =
        Run::of(machine.command(oracle("hip.c", "hip_5_7", "hip_6_3/lib/libamdhip64.so.6")).arg("links")).exits(0).out;
    let matrix = machine.run("topo --json").exits(0).json();
    let answer = |from: usize, key: &str| {
        expected.lines().find_map(|line| line.strip_prefix(&format!("hip:{from}\t{key}\t"))).unwrap()
    };
    for (from, to) in (0..6).flat_map(|from| (0..6).map(move |to| (from, to))).filter(|(from, to)| from != to) {
        let cell = &matrix["gpus"][from]["links"][to];
        assert_eq!(
            cell["link"],
            if answer(from, &format!("link:{to}")) == "4" { "XGMI" } else { "NODE" },
            "{from} to {to}"
        );
        assert_eq!(
            cell["peer"],
            answer(from, "hip.peers").split(',').any(|peer| peer == to.to_string()),
            "{from} to {to}"
        );
    }
}

#[test]
fn pcie_distances_are_shown_and_the_legend_omits_unused_symbols() {
    let switch = "0000:10:01.0+0000:11:00.0";
    let machine = Machine::new(&format!(
        "h200,via={switch}+0000:12:00.0 h200,via={switch}+0000:12:01.0 \
         h200,via={switch}+0000:12:02.0+0000:31:00.0+0000:32:00.0 \
         h200,via=0000:10:02.0 h200 h200,numa=1"
    ));
    assert_eq!(links(&machine, "-b kernel")[0], "X PIX~ PXB~ PHB~ NODE~ SYS~ 0 0-1");
    assert_eq!(links(&machine, "-b kernel")[2], "PXB~ PXB~ X PHB~ NODE~ SYS~ 0 0-1");
    machine.run("topo -d 0,5").shows(&["SYS PCIe, between NUMA nodes"]).lacks(&["PIX", "NV", "XGMI", "+"]);
}

#[test]
fn nvlink_direct_and_through_switches_with_access_in_each_direction() {
    let machine = Machine::nvidia(4).env("MOCK_NVLINK", "pairs");
    assert_eq!(links(&machine, "")[..2], ["X NV4+ NODE+ NODE+ 0 0-1", "NV4+ X NODE+ NODE+ 0 0-1"]);
    let one_way = machine.under("MOCK_NVLINK=switch MOCK_ONE_WAY=1 MOCK_REVERSED=1 CUDA_VISIBLE_DEVICES=1,2,3");
    assert_eq!(links(&one_way, "")[1], "NV18- X NV18+ NV18~ 0 0-1");
}

#[test]
fn partitions_and_other_vendors() {
    let machine = Machine::new("mi300x,partitions=2 mi300x h200,numa=-1");
    assert_eq!(links(&machine, "-s")[0], "X CARD~ XGMI~ PCIE- 0 0-1");
    assert_eq!(links(&machine, "")[2], "PCIE- PCIE- X unknown 0-1");
}

#[test]
fn gpus_in_no_hive_are_not_linked() {
    assert_eq!(links(&Machine::new("mi210,hive=0 mi210,hive=0"), "-b kernel")[0], "X NODE~ 0 0-1");
}

#[test]
fn xe_link() {
    let machine = Machine::new("b580 b580 b580").mock("level_zero").env("MOCK_CARDS", "3");
    assert_eq!(links(&machine, "")[0], "X XELINK+ NODE+ 0 0-1");
    assert!(!machine.calls("").contains(&"zeDeviceCanAccessPeer".into()));
}
