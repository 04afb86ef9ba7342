"""Jobs of several nodes. Each node has an attempt, and keeps it in step with the others; node 0 speaks for all."""

from rai_executor.context import ExecutorContext
from rai_executor.nodes.head import HeadNode
from rai_executor.nodes.node import Node
from rai_executor.nodes.worker import WorkerNode
from rai_shared.models.messages import StartOrder


def node_for(order: StartOrder, context: ExecutorContext) -> Node:
    work = order.work
    if order.attempt.node:
        # Only a share, or one node's flood would push node 0's results out of the job's output.
        own = work.but(build=None, limits=work.limits.but(output=work.limits.output // work.nodes))
        return WorkerNode(order.but(work=own), context, runs_a_built_image=order.makes_its_image)
    return HeadNode(order.but(work=work.but(steps=work.steps + work.launch)), context)


__all__ = ["Node", "node_for"]
