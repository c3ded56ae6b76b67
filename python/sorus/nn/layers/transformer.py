"""The Transformer and its parts. Inputs and masks are as in MultiheadAttention."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, ClassVar

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Type, float32
from sorus.initializer import XavierUniform, initializer
from sorus.nn.cell import Cell
from sorus.nn.container import CellList
from sorus.nn.layers.attention import MultiheadAttention
from sorus.nn.layers.basic import Dense
from sorus.nn.layers.drop import Dropout
from sorus.nn.layers.norm import LayerNorm
from sorus.ops.nn.activation import gelu

Function = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Function] = {"relu": _core.relu, "gelu": gelu}


class _Layer(Cell):
    _has_memory: ClassVar[bool]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.d_model = check.integer("d_model", d_model, 1)
        self.nhead = check.integer("nhead", nhead, 1)
        self.dim_feedforward = check.integer("dim_feedforward", dim_feedforward, 1)
        self.dropout_num = check.fraction("dropout", dropout)
        self.layernorm_eps = check.number("layer_norm_eps", layer_norm_eps, 0)
        self.batch_first = check.flag("batch_first", batch_first)
        self.norm_first = check.flag("norm_first", norm_first)
        self.dtype = dtype

        def attention() -> MultiheadAttention:
            return MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)

        def norm() -> LayerNorm:
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        self.self_attn = attention()
        if self._has_memory:
            self.multihead_attn = attention()
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1, self.norm2 = norm(), norm()
        self.dropout1, self.dropout2 = Dropout(p=dropout), Dropout(p=dropout)
        if self._has_memory:
            self.norm3, self.dropout3 = norm(), Dropout(p=dropout)
        if not callable(activation):
            activation = _ACTIVATIONS[check.choice("activation", activation, _ACTIVATIONS)]
        self.activation = activation

    def _residual(self, x: Tensor, block: Function, norm: Function, drop: Function) -> Tensor:
        return x + drop(block(norm(x))) if self.norm_first else norm(x + drop(block(x)))

    def _attend_to_self(self, x: Tensor, mask: Tensor | None, padding: Tensor | None) -> Tensor:
        def block(x: Tensor) -> Any:
            return self.self_attn(x, x, x, padding, False, mask)[0]

        return self._residual(x, block, self.norm1, self.dropout1)

    def _feed_forward(self, x: Tensor) -> Any:
        return self.dense2(self.dropout(self.activation(self.dense1(x))))


class TransformerEncoderLayer(_Layer):
    """Self-attention, then two dense layers; each is added to its input and normalised.

    With `norm_first`, the input of each is normalised instead of the sum.
    """

    _has_memory = False

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        x = self._attend_to_self(src, src_mask, src_key_padding_mask)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """A TransformerEncoderLayer that, between its two blocks, attends to `memory`."""

    _has_memory = True

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        def recall(x: Tensor) -> Any:
            padding = memory_key_padding_mask
            return self.multihead_attn(x, memory, memory, padding, False, memory_mask)[0]

        x = self._attend_to_self(tgt, tgt_mask, tgt_key_padding_mask)
        x = self._residual(x, recall, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)


def _another(layer: Any) -> Any:
    """Return a layer of the same settings with new weights, or a copy of a user's own layer."""
    if type(layer) not in (TransformerEncoderLayer, TransformerDecoderLayer):
        return copy.deepcopy(layer)
    sizes = layer.d_model, layer.nhead, layer.dim_feedforward
    rest = layer.layernorm_eps, layer.batch_first, layer.norm_first, layer.dtype
    activation = layer.activation
    own = copy.deepcopy(activation) if isinstance(activation, Cell) else activation
    return type(layer)(*sizes, layer.dropout_num, own, *rest)


class _Stack(Cell):
    def __init__(self, name: str, layer: Cell, num_layers: int, norm: Cell | None) -> None:
        super().__init__()
        check = Check(self.cls_name)
        if not isinstance(layer, Cell):
            raise check.refusal(TypeError, name, layer, f"a Cell such as nn.{self.cls_name}Layer")
        self.num_layers = check.integer("num_layers", num_layers, 0)
        self.layers = CellList([_another(layer) for _ in range(num_layers)])
        self.norm = norm

    def _run(self, x: Tensor, *args: Tensor, **masks: Tensor | None) -> Any:
        for layer in self.layers:
            x = layer(x, *args, **masks)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` new layers with the settings of `encoder_layer`, and then `norm`."""

    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__("encoder_layer", encoder_layer, num_layers, norm)

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Any:
        return self._run(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)


class TransformerDecoder(_Stack):
    """`num_layers` new layers with the settings of `decoder_layer`, and then `norm`."""

    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__("decoder_layer", decoder_layer, num_layers, norm)

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Any:
        return self._run(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )


class Transformer(Cell):
    """An encoder and a decoder. All their matrices, custom ones too, start from XavierUniform."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first

        def parts(kind: type[_Layer], count: int) -> tuple[Cell, int, Cell]:
            rest = layer_norm_eps, batch_first, norm_first, dtype
            layer = kind(d_model, nhead, dim_feedforward, dropout, activation, *rest)
            return layer, count, LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        if custom_encoder is None:
            custom_encoder = TransformerEncoder(*parts(TransformerEncoderLayer, num_encoder_layers))
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(*parts(TransformerDecoderLayer, num_decoder_layers))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        for weight in self.get_parameters():
            if weight.ndim > 1:
                weight.set_data(initializer(XavierUniform(), weight.shape, weight.dtype))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Any:
        return self.decoder(
            tgt,
            self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask),
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
