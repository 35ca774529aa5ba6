"""Times Flower's simulation engine (Ray) with PyTorch clients.

Flower samples its own cohorts, so its loss is near the others' and not equal to it.
"""

import itertools
import sys
import time

import torch
import torch_model
import workloads
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation

work = workloads.named(sys.argv[1])
client, server = ClientApp(), ServerApp()


@client.train()
def train(message: Message, context: Context) -> Message:
    torch.set_num_threads(1)
    x, y = map(torch.from_numpy, work.clients[int(context.node_config["partition-id"])])
    model = torch_model.build(work.model, message.content["arrays"].to_numpy_ndarrays())
    optimizer = torch.optim.SGD(model.parameters(), work.rate)
    for batch in zip(x.split(work.batch), y.split(work.batch), strict=True):
        optimizer.zero_grad()
        model.loss(*batch).backward()
        optimizer.step()
    arrays = ArrayRecord([w.copy() for w in model.weights()])
    metrics = MetricRecord({"num-examples": len(x)})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


@server.main()
def main(grid: Grid, context: Context) -> None:
    stamps: list[float] = []
    result = FedAvg(
        fraction_train=work.cohort / work.population,
        fraction_evaluate=0.0,
        min_train_nodes=work.cohort,
        min_available_nodes=work.population,
    ).start(
        grid,
        ArrayRecord(work.weights()),
        num_rounds=work.rounds,
        evaluate_fn=lambda *_: stamps.append(time.perf_counter()),
    )
    seconds = [b - a for a, b in itertools.pairwise(stamps)]
    workloads.report(work, seconds, result.arrays.to_numpy_ndarrays())


ray_options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
resources = {"num_cpus": 1, "num_gpus": 0}
run_simulation(
    server,
    client,
    num_supernodes=work.population,
    backend_config={"client_resources": resources, "init_args": ray_options},
)
