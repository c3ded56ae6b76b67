"""The operators of language models, against NumPy."""

import numpy as np
import pytest
from neural_checks import assert_close, assert_matches, normal
from scipy.special import softmax

from sorus import Tensor, ops

Q, K, V = normal(2, 4, 3, 2), normal(2, 2, 5, 2), normal(2, 2, 5, 2, seed=3)
AHEAD = np.arange(5) - np.arange(3)[:, None]
MASK = np.eye(3, 5, -1, bool)


def attention(q, k, v, hidden=False, shift=0):
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    return softmax(np.where(hidden, -np.inf, q @ k.swapaxes(2, 3) + shift), -1) @ v


@pytest.mark.parametrize(
    ("mode", "hidden"),
    [
        (0, MASK | (abs(AHEAD) > 1)),
        (1, MASK),
        (2, AHEAD > 0),
        (3, AHEAD > 2),
        (4, abs(AHEAD - 2) > 1),
    ],
)
def test_sparse_modes(mode, hidden):
    options = {"attn_mask": Tensor(MASK), "pre_tokens": 1, "next_tokens": 1, "sparse_mode": mode}
    assert_matches(
        lambda q, k, v, shift: ops.flash_attention_score(
            q, k, v, 4, shift, scalar_value=0.5, input_layout="BNSD", **options
        ),
        lambda q, k, v, shift: attention(q / 2, k, v, hidden, shift),
        *(Q, K, V, normal(1, 4, 3, 5)),
    )


@pytest.mark.parametrize(
    ("layout", "arrange", "lengths"),
    [
        ("BSND", lambda x: x.swapaxes(1, 2), (None, None)),
        ("BSH", lambda x: x.swapaxes(1, 2).reshape(2, x.shape[2], -1), (None, None)),
        ("SBH", lambda x: np.moveaxis(x, 2, 0).reshape(x.shape[2], 2, -1), (None, None)),
        ("TND", lambda x: np.concatenate(x.swapaxes(1, 2)), ((3, 6), (5, 10))),
    ],
)
def test_layouts(layout, arrange, lengths):
    inputs = [Tensor(arrange(x)) for x in (Q, K, V)]
    result = ops.flash_attention_score(*inputs, 4, *[None] * 5, *lengths, input_layout=layout)
    assert_close(result, arrange(attention(Q, K, V)))


def test_padded_sequences():
    q, k, v = map(Tensor, (Q, K, V))
    options = {"num_heads": 4, "num_key_value_heads": 2, "input_layout": "BNSD"}
    result = ops.prompt_flash_attention(q, k, v, None, [3, 2], [5, 3], sparse_mode=3, **options)
    assert_close(result[:1], attention(Q, K, V, AHEAD > 2)[:1])
    assert_close(result[1:, :, :2], attention(Q, K, V, AHEAD > 1)[1:, :, :2])
    assert not result[1, :, 2].any()
    result = ops.incre_flash_attention(q[:, :, :1], [k], [v], Tensor(MASK[1:]), [4, 4], **options)
    hidden = MASK[1:, None, None] | (np.arange(5) == 4)
    assert_close(result, attention(Q[:, :, :1], K, V, hidden))


@pytest.mark.parametrize(("mode", "order"), [(0, [0, 2, 1, 3]), (1, [0, 1, 2, 3])])
def test_rotary_embedding_multiplies_by_a_phase(mode, order):
    angles = normal(3, 2)
    cos, sin = (Tensor(f(angles).repeat(2, 1)[:, order]) for f in (np.cos, np.sin))
    assert_matches(
        lambda x: ops.rotary_position_embedding(x, cos, sin, mode),
        lambda x: (x[..., order].copy().view(complex) * np.exp(1j * angles)).view(float)[
            ..., order
        ],
        normal(2, 3, 4),
    )


def test_deformable_attention_at_pixel_centres():
    value, weight = normal(2, 8, 3, 4), normal(2, 1, 3, 2, 1)
    centres = np.broadcast_to([[[5 / 6, 1 / 4]], [[1 / 2, 3 / 4]]], (2, 1, 3, 2, 1, 2))
    levels = Tensor([[2, 3], [2, 1]]), Tensor([0, 6]), Tensor(centres)
    assert_matches(
        lambda v, w: ops.multi_scale_deformable_attn_function(v, *levels, w),
        lambda v, w: np.einsum("blhd,bhl->bhd", v[:, [2, 7]], w[:, 0, ..., 0]).reshape(2, 1, 12),
        *(value, weight),
    )


def test_tokens_go_to_their_experts_and_back():
    tokens, probs, experts = normal(3, 2), normal(3, 2, seed=1), Tensor([[2, 0], [1, 2], [0, 1]])
    sorted_tokens, rows = ops.moe_token_permute(Tensor(tokens), experts, 5)
    assert_close(sorted_tokens, tokens[[0, 2, 1, 2, 0]])
    kept = probs * [[1, 1], [1, 0], [1, 1]]
    restored = ops.moe_token_unpermute(sorted_tokens, rows, Tensor(probs))
    assert_close(restored, tokens * kept.sum(1, keepdims=True))


def test_norms_of_a_sum():
    a, b, gamma = normal(3, 4), normal(3, 4, seed=1), normal(4)
    x = a + b
    y, mean, factor, _ = ops.add_layer_norm(*map(Tensor, (a, b, gamma, gamma)), 0)
    assert_close(mean, x.mean(1, keepdims=True))
    assert_close(factor, 1 / x.std(1, keepdims=True))
    assert_close(y, ((x - mean.asnumpy()) * factor.asnumpy() + 1) * gamma)
    y, _, total = ops.add_rms_norm(*map(Tensor, (a, b, gamma)), 0)
    assert_close(y, x / np.sqrt((x * x).mean(1, keepdims=True)) * gamma)
    assert_close(total, x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head_num": 3}, r"\(batch, 3, queries, depth\)"),
        ({"attn_mask": Tensor(MASK.T)}, "broadcasts to"),
        ({"sparse_mode": 5}, "4 or less"),
        ({"prefix": (1, 1)}, "prefix must be None"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        ops.flash_attention_score(
            *map(Tensor, (Q, K, V)), **{"head_num": 4, "input_layout": "BNSD"} | options
        )
