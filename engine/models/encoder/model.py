"""GNN_e and the score S_struct (eqs. 1, 3 and 12), as a background plus a deviation.

`condition` does the work that depends only on the query's relation. `forward` then follows how
one head makes nearby nodes deviate from that background. With no budget, the sum is exact.
"""

from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from engine.arrays import Floats, Ints
from engine.kernels.frontier import FAN_CLASSES, Budget, Frontier
from engine.kernels.messages import pass_messages
from engine.models.encoder.background import Background, CountedBackground, propagated_background
from engine.models.encoder.config import EncoderConfig
from engine.models.encoder.inputs import EncoderInputs
from engine.models.encoder.relations import RelationNetwork
from engine.models.encoder.update import Update, mlp

_LEAST_APPEAL = 0.5  # a node that cannot be the answer may still be on the way to it


class Conditioned(NamedTuple):
    """The encoder's view of one graph for a few query directions, each in its own *slot*."""

    inputs: EncoderInputs
    asked: Tensor  # [slots, relation width] r_q
    messages: list[Tensor]  # a layer: [directions, slots, width] f(r) of eq. 12
    scales: Tensor  # [layers, fan classes, width]
    background: Background
    scores: Tensor  # [kinds, slots] for nodes that the head does not reach
    gains: list[Floats]  # a layer: [directions, slots]
    appeal: Floats  # [slots, kinds]


class Reached(NamedTuple):
    """The (query, node) pairs whose score is not the background's."""

    queries: Ints
    nodes: Ints
    scores: Tensor


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        width, relation_width = config.width, config.relation_width
        self.relations = RelationNetwork(config)
        self.projections = nn.ModuleList(
            mlp(relation_width, width, width) for _ in range(config.layers)
        )
        self.updates = cast(
            list[Update], nn.ModuleList(Update(width) for _ in range(config.layers))
        )
        self.read_state = nn.Linear(width, 2 * width, bias=False)
        self.read_query = nn.Linear(relation_width, 2 * width)
        self.read_out = nn.Linear(2 * width, 1)
        if config.counted:
            self.background = CountedBackground(config)
            self.start = nn.Linear(relation_width, width)
            self.read_deviation = nn.Linear(width, 2 * width, bias=False)
            # Channels range from a plain sum to a mean, over the sender's and the receiver's edges.
            self.fan_exponents = nn.Parameter(torch.rand(config.layers, 2, width) * 0.6)

    def condition(self, inputs: EncoderInputs, directions: Ints) -> Conditioned:
        slots = len(directions)
        relations = self.relations(inputs, directions)
        asked = relations[directions, np.arange(slots)]
        messages = [project(relations) for project in self.projections]
        if self.config.counted:
            background = self.background(inputs, directions, relations, asked)
        else:
            background = propagated_background(inputs, self.updates, messages)
        hidden = self.read_state(background.states).unflatten(0, (-1, slots)) + self.read_query(
            asked
        )
        scores = self.read_out(hidden.relu_()).squeeze(-1)
        gains = [_size_of(relations) for relations in messages]
        appeal = _appeal(scores, background.sizes)
        return Conditioned(
            inputs, asked, messages, self._scales(), background, scores, gains, appeal
        )

    def forward(self, view: Conditioned, heads: Ints, slots: Ints, budget: Budget) -> Reached:
        graph, background, device = view.inputs, view.background, view.asked.device
        frontier = Frontier(graph.adjacency, graph.fans, heads, slots, budget, self.config.layers)

        def index(rows: Ints) -> Tensor:
            return torch.as_tensor(rows, dtype=torch.int64, device=device)

        def cells(rows: Ints | slice) -> Tensor:
            kinds = background.kinds[frontier.nodes[rows]]
            return index(kinds * len(view.asked) + slots[frontier.queries[rows]])

        start = self.start(view.asked) if self.config.counted else view.asked
        deviations = sent = boundary = start[index(slots)]  # eq. 1: only the head starts with r_q
        for layer, update in enumerate(self.updates):
            step = frontier.advance(
                _size_of(sent), view.gains[layer], view.appeal, background.kinds
            )
            relations, rows = view.messages[layer].flatten(0, 1), index(step.rows)
            incoming = pass_messages(
                deviations, relations, view.scales[layer], step.edges, len(rows)
            )
            incoming.index_add_(0, index(step.offsets[:-1]), boundary)

            deviations = nn.functional.pad(
                deviations, (0, 0, 0, len(frontier.nodes) - len(deviations))
            )
            own, offset = (
                deviations.index_select(0, rows),
                background.offset(layer, cells(step.rows)),
            )
            sent = (
                own + update.activate(update.mix(own, incoming, offset)) - update.activate(offset)
            )
            deviations.index_copy_(0, rows, sent)

        read_deviation = self.read_deviation if self.config.counted else self.read_state
        hidden = self.read_query(view.asked).index_select(0, index(slots[frontier.queries]))
        hidden.addmm_(
            background.states.index_select(0, cells(slice(None))), self.read_state.weight.T
        )
        hidden.addmm_(deviations, read_deviation.weight.T)
        return Reached(frontier.queries, frontier.nodes, self.read_out(hidden.relu_()).squeeze(-1))

    def score_all(self, view: Conditioned, heads: Ints, slots: Ints, budget: Budget) -> Tensor:
        """[queries, nodes]"""
        reached = self(view, heads, slots, budget)
        kinds = torch.as_tensor(view.background.kinds, device=view.scores.device)
        scores = view.scores.index_select(0, kinds).T.contiguous()[slots]
        scores[reached.queries, reached.nodes] = reached.scores
        return scores

    def _scales(self) -> Tensor:
        if not self.config.counted:
            return self.read_out.weight.new_ones(
                self.config.layers, FAN_CLASSES**2, self.config.width
            )
        octaves = torch.arange(float(FAN_CLASSES), device=self.fan_exponents.device)
        return torch.exp2(-torch.cartesian_prod(octaves, octaves) @ self.fan_exponents)


def _size_of(vectors: Tensor) -> Floats:
    return torch.linalg.vector_norm(vectors.detach(), dim=-1).float().cpu().numpy()


def _appeal(scores: Tensor, sizes: Ints) -> Floats:
    """More for a node that the background finds likelier than average."""
    by_slot = scores.detach().float().cpu().numpy().T.copy()
    odds = np.exp(by_slot - by_slot.max(axis=1, keepdims=True))
    average = (odds * sizes).sum(axis=1, keepdims=True) / sizes.sum()
    return (_LEAST_APPEAL + np.sqrt(odds / average)).astype(np.float32)
