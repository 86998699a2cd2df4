//! InfiniBand and RoCE adapters, and their distance from each GPU.

use crate::support::Machine;

const SWITCH: &str = "via=0000:10:01.0+0000:11:00.0+0000:12";

#[test]
fn topo_has_a_column_for_each_adapter_after_the_other_columns() {
    let far = "numa=1,via=0000:80:01.0";
    let machine =
        Machine::new(&format!("h200,{SWITCH}:01.0 h200,{far} mlx5,{SWITCH}:02.0 mlx5 mlx5,numa=1,via=0000:80:02.0"));
    machine.write("sys/class/infiniband/rxe0/node_type", "1: CA");
    let run = machine.run("topo").exits(0);
    run.shows(&[
        "GPU0 GPU1 NUMA CPUs mlx5_0 mlx5_1 mlx5_2\n",
        "0 0-1 PIX NODE SYS\n",
        "1 2-3 SYS SYS PHB\n",
        "\nPHB PCIe",
    ]);
    assert_eq!(
        machine.run("topo --json").json()["gpus"][1]["nics"][2],
        serde_json::json!({"to": "mlx5_2", "link": "PHB"})
    );
    machine.run("-q nic.nearest").prints("mlx5_0\nmlx5_2\n");
    machine.write("saved", machine.run("--json").out);
    machine.run("topo --from saved").prints(&machine.run("topo").out);
}

#[test]
fn adapters_that_are_equally_near_are_all_listed_and_none_is_guessed() {
    Machine::new(&format!("mi210,{SWITCH}:01.0 mlx5 mlx5,{SWITCH}:02.0 mlx5,{SWITCH}:03.0"))
        .run("-q nic.nearest")
        .prints("mlx5_1,mlx5_2\n");
    Machine::new("mi210,numa=-1 mlx5,numa=-1 mlx5,numa=-1")
        .run("-q nic.nearest")
        .exits(1)
        .says(&["does not report the distance"]);
    Machine::new("mi210").run("-q nic.nearest").exits(1);
}
