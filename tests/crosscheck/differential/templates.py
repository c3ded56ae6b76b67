# ruff: noqa: E501
"""The operators and layers that public programs use most, each with all of its arguments.

A row is the names that stand for `$`, and a template (see drawing.py) or a list of them.
"""

ELEMENTWISE = [
    (
        """ops.ReLU() ops.Sigmoid() ops.Exp() ops.Tanh() ops.Square() ops.Abs() ops.Neg()
        ops.Floor() ops.Round() ops.Sign() ops.Sin() ops.Cos() ops.Identity() ops.ZerosLike()
        ops.OnesLike() ops.Shape() ops.DType() ops.Size() ops.Flatten() ops.relu ops.sigmoid ops.exp
        ops.tanh ops.square ops.abs ops.sin ops.cos ops.floor ops.identity ops.stop_gradient
        ops.shape ops.dtype nn.ReLU() nn.Sigmoid() nn.Tanh() nn.ReLU6() nn.HSwish() nn.SiLU()
        nn.Identity() numpy.exp""",
        "$({x})",
    ),
    (
        """ops.Sqrt() ops.Log() ops.Reciprocal() ops.Rsqrt() ops.sqrt ops.log numpy.sqrt""",
        "$({positive})",
    ),
    (
        """ops.Add() ops.Mul() ops.Sub() ops.Minimum() ops.Maximum() ops.Equal() ops.NotEqual()
        ops.Greater() ops.GreaterEqual() ops.Less() ops.LessEqual() ops.Div() ops.add ops.mul
        ops.maximum ops.minimum ops.equal""",
        "$({pair})",
    ),
    ("ops.RealDiv() ops.FloorDiv()", "$({x}, {pick(t(narrower, kind='positive'), 2, -1.5)})"),
    (
        "ops.div",
        "$({x}, {t(narrower, kind='positive')}, {some(rounding_mode=pick('floor', 'trunc'))})",
    ),
    ("ops.Pow() ops.pow", ["$({positive}, {floats})", "$({x}, {pick(0, 1, 2, 3, 2.0, 0.5)})"]),
    ("ops.LogicalAnd() ops.LogicalOr()", "$({mask}, {pick(t(narrower, 'bool'), flag)})"),
    ("ops.LogicalNot()", "$({pick(mask, x)})"),
    ("ops.Softplus() ops.silu ops.gelu ops.erf", "$({floats})"),
    ("ops.masked_fill", "$({x}, {t(narrower, 'bool')}, {pick(number, t(()))})"),
    ("ops.AddN()", "$({[like(shape) for _ in range(a)]})"),
    ("ops.Cast() ops.cast", "$({pick(t(shape, kind='positive'), mask, number)}, {type})"),
    (
        "ops.Select() ops.select ops.where numpy.where",
        ["$({mask}, {x}, {x})", "$({t(narrower, 'bool')}, {pair})"],
    ),
    (
        "ops.clip_by_value ops.clamp",
        """$({x}, {pick(None, -1, -0.5, t(()), t(narrower))},
        {pick(1, 2.5, t((), kind='positive'), t(narrower))})""",
    ),
    ("ops.clip_by_global_norm", "$({(f(a, b), f(c), f(*shape))}, {some(clip_norm=number + 0.5)})"),
    ("ops.depend", "$({x}, {x})"),
    ("nn.LeakyReLU", "$({some(alpha=pick(0.01, 0, 2, -0.5))})({x})"),
    ("nn.ELU", "$({some(alpha=1.0)})({floats})"),
    ("nn.GELU", "$({some(approximate=flag)})({floats})"),
    ("nn.PReLU", "2+ $({pick(1, shape[1])}, {some(w=pick(0.1, -0.5))})({floats})"),
    (
        "nn.Softmax nn.LogSoftmax ops.Softmax ops.LogSoftmax",
        "$({some(axis=axis)})({floats})",
    ),
    ("ops.softmax", "$({floats}, {some(axis=axis, dtype=S('ms.float32'))})"),
    ("ops.log_softmax", "$({floats}, {some(axis=axis)})"),
]

CREATION = [
    ("ops.Zeros() ops.Ones()", "$({pick(shape, a)}, {type})"),
    ("ops.zeros ops.ones numpy.zeros numpy.ones", "$({pick(shape, list(shape), a)}, {some(dtype=type)})"),
    ("ops.zeros_like ops.ones_like", "$({x}, {some(dtype=type)})"),
    ("ops.Fill() ops.fill", "$({type}, {shape}, {number})"),
    ("numpy.full", "$({shape}, {pick(number, t(narrower))}, {some(dtype=type)})"),
    ("numpy.array", "$({pick(number, [a, b], [[0.5], [2]], [flag], x)}, {some(dtype=float_type, copy=flag, ndmin=a)})"),
    ("ops.Eye()", "$({a}, {b}, {type})"),
    ("ops.eye", "$({a}, {some(m=b, dtype=type)})"),
    (
        "ops.arange numpy.arange",
        [
            "$({pick(a, a + 0.5)}, {some(dtype=float_type)})",
            "$({pick(-a, 0.25)}, {b + 3}, {some(step=pick(1, 2, 0.75), dtype=float_type)})",
            "$({a + 3}, {-b}, {pick(-1, -3, -0.5)}, {some(dtype=S('ms.int64'))})",
        ],
    ),
    ("ops.range", "$({-a}, {b}, {n(1, 3)}, {some(maxlen=100)})"),
    ("ops.linspace", "$({-number}, {number}, {a})"),
    ("ops.tuple_to_array", "$({pick(ints(a, -5, 5), (0.5, 2.0), (1.5, 2))})"),
    ("ops.scalar_to_tensor", "$({number}, {some(dtype=type)})"),
    ("ops.OneHot", "$({some(axis=n(-1, rank))})({indices(a + 1, *shape)}, {a}, {t(())}, {t(())})"),
    (
        "ops.one_hot",
        [
            "$({indices(a, *shape)}, {a}, {some(axis=n(-1, rank))})",
            "$({indices(a, *shape)}, {a}, {f()}, {f()}, {some(axis=n(-1, rank))})",
        ],
    ),
    (
        "nn.OneHot",
        """$({some(axis=n(-1, rank), depth=a, on_value=2.5, off_value=-1.0, dtype=float_type)})
        ({indices(a, *shape)})""",
    ),
    ("ops.randn ops.rand", "drawn($(900, {a * 100}, {some(dtype=float_type, seed=b)}))"),
    ("ops.UniformReal ops.StandardNormal", "drawn($({some(seed=a, seed2=b)})((900, {c * 100})))"),
    ("ops.randint", "drawn($({-a}, {b}, (900, 300), {some(seed=c, dtype=S('ms.int32'))}))"),
    ("ops.uniform", "drawn($((900, 99), Tensor({-a}.0), Tensor({b}.0), {some(seed=c, dtype=S('ms.float32'))}))"),
    (
        "nn.Dropout",
        [
            "drawn($({pick(every(p=a / 10), some(keep_prob=1 - a / 10))}).set_train()(ops.ones((900, 99), {float_type})))",
            "$({some(p=a / 10, dtype=float_type)})({floats})",
        ],
    ),
]  # fmt: skip

ARRAYS = [
    ("ops.Reshape() ops.reshape numpy.reshape", "$({x}, {new_shape})"),
    ("ops.Transpose() ops.transpose", "$({x}, {order})"),
    ("ops.ExpandDims() ops.expand_dims ops.unsqueeze numpy.expand_dims", "$({x}, {new_axis})"),
    ("ops.Squeeze", ["$()({x})", "1+ $({pick(axis, (axis,))})({like(resized(1))})"]),
    ("ops.squeeze", ["$({x})", "1+ $({like(resized(1))}, {pick(axis, (axis,), [axis])})"]),
    ("nn.Flatten", "$({some(start_dim=n(0, rank - 2), end_dim=pick(-1, -2, rank - 1))})({x})"),
    ("ops.flatten", "$({x}, {some(order=pick('C', 'F'), start_dim=n(0, rank - 2), end_dim=pick(-1, -2))})"),
    ("ops.Tile() ops.tile numpy.tile", "$({x}, {ints(n(rank - 1, rank + 1), 1, 2)})"),
    ("ops.repeat_elements", "1+ $({x}, {a}, {some(axis=axis)})"),
    ("ops.BroadcastTo", "$({(a, *(pick(s, s, -1) for s in shape))})({like(narrower)})"),
    ("ops.broadcast_to", "$({like(narrower)}, {tuple(pick(s, s, s, -1) for s in shape)})"),
    ("ops.Concat", "1+ $({axis})({pick(list, tuple)(like(resized(n(0, 4))) for _ in range(a))})"),
    (
        "ops.concat ops.cat numpy.concatenate",
        [
            "1+ $({pick(list, tuple)(like(resized(n(0, 4))) for _ in range(a))}, {axis})",
            "1+ $([{x}, {floats}])",
        ],
    ),
    ("ops.Stack", "$({some(axis=new_axis)})({[like(shape) for _ in range(a)]})"),
    ("ops.stack numpy.stack", "$({[like(shape) for _ in range(a)]}, {some(axis=new_axis)})"),
    ("ops.Unstack", "1+ $({axis}, {some(num=length)})({x})"),
    ("ops.Split", "1+ $({axis}, {a})({like(resized(a * b))})"),
    ("ops.split", "1+ $({like(resized(a + b))}, {pick(c, [a, b], (a, 0, b))}, {axis})"),
    ("ops.Slice()", "1+ $({x}, {tuple(n(0, s // 2) for s in shape)}, {tuple(pick(-1, n(1, s // 2)) for s in shape)})"),
    (
        "ops.StridedSlice",
        [
            "1+ $({some(begin_mask=n(0, 3), end_mask=n(0, 3))})({x}, {ints(rank, -6, 1)}, {ints(rank, 2, 6)}, {ints(rank, 1, 2)})",
            "1+ $()({x}, {tuple(pick(-1, s - 1) for s in shape)}, {ints(rank, -7, 0)}, {ints(rank, -2, -1)})",
            "3+ $({every(**dict([(pick('ellipsis_mask', 'new_axis_mask', 'shrink_axis_mask'), pick(1, 2))]))})({x}, (0, 0), {ints(2, 1, 4)}, (1, 1))",
        ],
    ),
    ("ops.ReverseV2", "1+ $({list(order[:a])})({x})"),
    ("ops.Pad", "1+ $({tuple(ints(2, 0, 2) for _ in shape)})({x})"),
    ("nn.Pad", "1+ $({tuple(ints(2, 0, s - 1) for s in shape)}, {some(mode=pick('CONSTANT', 'REFLECT', 'SYMMETRIC'))})({x})"),
    (
        "ops.pad",
        [
            "1+ $({x}, {ints(2 * n(1, rank), -1, 2)}, {some(value=number)})",
            "$({image(a, 2)}, {ints(4, 0, 3)}, {pick('reflect', 'replicate', 'circular')})",
        ],
    ),
    (
        "ops.Gather",
        [
            "1+ $()({x}, {indices(length, *ints(n(0, 2), 1, 3))}, {axis})",
            "3+ $(1)({x}, {indices(shape[2], shape[0], a)}, 2)",
        ],
    ),
    ("ops.gather", "1+ $({x}, {indices(length, *ints(n(0, 2), 1, 3))}, {axis})"),
    ("ops.ScatterAdd", "1+ written($({some(use_locking=flag)}), {x}, {indices(shape[0], a)}, {t((a, *shape[1:]))})"),
    ("numpy.split", "1+ $({like(resized(a * b))}, {pick(a, [1, c])}, {axis})"),
    ("numpy.flip", "$({x}, {some(axis=axis)})"),
    ("ops.Unique()", "$({t([9 * a])})"),
    ("ops.DepthToSpace", "$({2 + a % 2})({t((b, 36, c, d))})"),
    ("ops.GatherD() ops.gather_elements", "1+ $({x}, {axis}, {indices(length, *resized(a))})"),
    ("ops.GatherNd()", "1+ $({x}, {indices(min(shape), *ints(n(0, 2), 1, 3), n(1, rank))})"),
    ("ops.ScatterNd()", "1+ $({indices(a, shape[0], 2)}, {x}, {(a, a + b, *shape[1:])})"),
    ("ops.ScatterNdUpdate", "1+ written($({some(use_locking=flag)}), {x}, {indices(shape[0], 1, 1)}, {t((1, *shape[1:]))})"),
    ("ops.Assign() ops.assign ops.AssignAdd() ops.assign_add", "written($, {x}, {pick(x, x, floats)})"),
    ("ops.Meshgrid", "$({some(indexing=pick('xy', 'ij'))})({tuple(t([n(1, 4)]) for _ in range(n(2, 3)))})"),
    ("numpy.diag", "$({t(ints(n(1, 2), 1, 4))}, {some(k=n(-2, 2))})"),
]  # fmt: skip

REDUCTIONS = [
    (
        "ops.ReduceMean ops.ReduceMax ops.ReduceMin",
        ["$({some(keep_dims=flag)})({x}, {axes})", "$({some(keep_dims=flag)})({x})"],
    ),
    ("ops.ReduceSum", ["$({some(keep_dims=flag, skip_mode=flag)})({x}, {axes})", "$()({x})"]),
    ("ops.reduce_sum", "$({x}, {axes})"),
    ("ops.sum", "$({x}, {some(dim=axes, keepdim=flag, dtype=float_type)})"),
    ("ops.mean", "$({x}, {some(axis=axes, keep_dims=flag)})"),
    ("numpy.sum", "$({x}, {some(axis=axis, dtype=float_type, keepdims=flag, initial=a)})"),
    (
        "ops.max",
        [
            "$({x}, {some(axis=axis, keepdims=flag)})",
            "1+ $({f(*shape)}, {axis}, initial={a / 5}, {some(where=mask)})",
        ],
    ),
    ("ops.ArgMaxWithValue ops.ArgMinWithValue", "$({some(axis=axis, keep_dims=flag)})({x})"),
    ("ops.Argmax", "$({some(axis=axis, output_type=S('ms.' + index))})({x})"),
    ("ops.argmax", "$({x}, {some(dim=axis, keepdim=flag)})"),
    ("ops.TopK", "1+ $({some(sorted=True)})({distinct}, {n(1, shape[-1])})"),
    ("ops.topk", "1+ $({distinct}, {n(1, length)}, {axis}, {some(largest=flag, sorted=True)})"),
    ("ops.Sort", "1+ $({some(axis=axis, descending=flag)})({t(shape)})"),
    ("ops.sort", "1+ $({t(shape)}, {some(axis=axis, descending=flag)})"),
    ("ops.L2Loss()", "$({floats})"),
    ("numpy.mean", "$({floats}, {some(axis=axis, keepdims=flag, dtype=float_type)})"),
    ("numpy.norm", "1+ $({f(*shape)}, {pick(None, 1, 2, S('inf'))}, {axis}, {flag})"),
    ("ops.tensor_dot", "$({f(a, b, c)}, {f(b, c, d)}, {pick(2, ((1,), (0,)), ((2, 1), (1, 0)))})"),
    ("ops.dot", "$({f(*shape[:2], a, b)}, {f(*shape[2:], b, c)})"),
    ("ops.CumSum", "1+ $({some(exclusive=flag, reverse=flag)})({x}, {axis})"),
    (
        "ops.norm",
        [
            "$({f(*shape)}, {some(keepdim=flag, dtype=S('ms.float32'))})",
            "1+ $({f(*shape)}, {pick(None, 0, 1, 2, 3, -1, 1.5, S('inf'), S('-inf'))}, {axis}, {flag})",
            "2+ $({f(*shape)}, {pick(None, 'fro', 1, -1, S('inf'), S('-inf'))}, {order[:2]}, {flag})",
        ],
    ),
    ("ops.L2Normalize", "1+ $({some(axis=axis, epsilon=1e-12)})({f(*shape)})"),
    ("nn.ClipByNorm", "1+ $()({f(*shape)}, {f(1, kind='positive')})"),
    ("ops.MatMul", "$({a > 2}, {b > 2})({t((c, d) if a > 2 else (d, c))}, {t((7, c) if b > 2 else (c, 7))})"),
    (
        "ops.BatchMatMul nn.MatMul",
        """1+ $({a > 2}, {b > 2})({t((*shape, c, d) if a > 2 else (*shape, d, c))},
        {t((*pick(shape, narrower), *((7, c) if b > 2 else (c, 7))))})""",
    ),
    ("ops.matmul", "$({t(pick((*shape, a, b), (b,)))}, {t(pick((*narrower, b, c), (b,)))})"),
    ("ops.bmm", "$({t((a, b, c))}, {t((a, c, d))})"),
]  # fmt: skip

CONVOLUTION = """$({2 * a}, {2 * b}, {window(RANK, 1, 3)}, {padding(2 * RANK if RANK > 1 else 1)}
    {some(stride=window(RANK, 1, 3), dilation=window(RANK, 1, 2), group=pick(1, 2), has_bias=flag)}
    dtype={float_type})({image(2 * a, RANK)})"""
BATCH_NORM = """$({a}, {some(eps=0.1, momentum=0.3, affine=flag, gamma_init=2, beta_init='ones',
    moving_mean_init=0.5, moving_var_init='ones', use_batch_statistics=pick(None, flag))}
    dtype={pick(float_type, S('ms.float32'))}).set_train({flag})({image(a, RANK)})"""
RECURRENT = """$({a}, {b}, {1 + c % 2}, bidirectional={d > 3},
    {some(has_bias=flag, batch_first=flag, dropout=0.5, dtype=S('ms.float32'))})
    ({t((3, 3, a), 'float32')}, STATE, {pick(None, S('Tensor([3, 1, 2], ms.int32)'))})"""
STATE = "t(((1 + c % 2) * (1 + (d > 3)), 3, b), 'float32')"

LAYERS = [
    (
        "nn.Dense",
        [
            """$({a}, {b}, {some(has_bias=flag, activation=pick('relu', 'sigmoid', 'gelu',
            'softmax', 'leakyrelu', S('nn.ReLU6()')))} dtype={float_type})({f(*shape, a)})""",
            "$({a}, {b}, weight_init={pick('ones', 0.5, t((b, a), 'float32'))}, bias_init={number})({t((c, a), 'float32')})",
        ],
    ),
    ("nn.Conv1d nn.Conv1dTranspose", CONVOLUTION.replace("RANK", "1")),
    ("nn.Conv2d nn.Conv2dTranspose", CONVOLUTION.replace("RANK", "2")),
    ("nn.Conv3d nn.Conv3dTranspose", CONVOLUTION.replace("RANK", "3")),
    (
        "nn.Conv1d nn.Conv1dTranspose",
        "$({a}, {b}, 3, has_bias=True, weight_init={pick('ones', 0.5)}, bias_init={number})({t((2, a, 5), 'float32')})",
    ),
    (
        "nn.Conv2d",
        """$({a}, {a * b}, 3, group={a}, has_bias=True, weight_init={pick('ones', 0.5)},
        bias_init={number}, data_format='NCHW')({t((2, a, 5, 6), 'float32')})""",
    ),
    (
        "nn.Conv2dTranspose",
        """$({a}, {b}, 3, 3, 'pad', {n(0, 2)}, {window(2, 0, 2)}, weight_init='ones',
        bias_init={number})({t((2, a, 3, 4), 'float32')})""",
    ),
    (
        "ops.Conv2D",
        """$({2 * b}, (2, 3), 1, {padding(4, name='pad')} {some(stride=window(2, 1, 3),
        dilation=window(2, 1, 2))} group={1 + c % 2})({image(a * (1 + c % 2), 2)}, {f(2 * b, a, 2, 3)})""",
    ),
    (
        "nn.Conv2dBnAct",
        """$({2 * a}, {2 * b}, 3, {padding(4)} {some(stride=2, dilation=2, group=2, has_bias=flag,
        has_bn=True, momentum=0.5, eps=0.1, activation=pick('relu', 'leakyrelu'), alpha=0.1,
        after_fake=flag)}).set_train({flag})({t((2, 2 * a, 7, 8), 'float32')})""",
    ),
    ("ops.BiasAdd", "2+ $({some(data_format='NCHW')})({x}, {t([shape[1]])})"),
    ("nn.BatchNorm1d", BATCH_NORM.replace("image(a, RANK)", "f(b + 2, a, *ints(n(0, 1), 1, 4))")),
    ("nn.BatchNorm2d", BATCH_NORM.replace("RANK", "2")),
    ("nn.BatchNorm3d", BATCH_NORM.replace("RANK", "3")),
    (
        "nn.LayerNorm",
        """1+ $({shape[axis:]}, {pick(axis, n(0, axis % rank))}, {axis}, {some(gamma_init=2,
        beta_init='ones')} epsilon={pick(1e-2, 0.5)}, dtype={float_type})({f(*shape)})""",
    ),
    (
        "nn.GroupNorm",
        """$({a}, {a * b}, {some(eps=0.1, affine=flag, gamma_init=2, beta_init='ones')}
        dtype={float_type})({image(a * b, n(1, 3))})""",
    ),
    (
        "nn.Embedding",
        """$({a}, {b}, {some(use_one_hot=flag, embedding_table=pick('ones', 0.5), dtype=float_type,
        padding_idx=n(0, a - 1))})({indices(a, *shape)})""",
    ),
    *(
        (
            f"nn.MaxPool{rank}d",
            [
                "$({window(R, 1, 3)}, {window(R, 1, 3)}, {pick('same', 'valid')})({image(a, R)})".replace("R", str(rank)),
                """$({window(R, 2, 3)}, {window(R, 1, 3)}, 'pad', {some(padding=window(R, 0, 1),
                dilation=window(R, 1, 2), return_indices=flag, ceil_mode=flag)})({image(a, R)})""".replace("R", str(rank)),
            ],
        )
        for rank in (1, 2)
    ),
    (
        "nn.AvgPool2d",
        """$({window(2, 2, 4)}, {window(2, 1, 3)}, {padding(2, most=1)} {some(ceil_mode=flag,
        count_include_pad=flag, divisor_override=pick(None, b))})({image(a, 2)})""",
    ),
    (
        "ops.MaxPool ops.AvgPool",
        """$({some(kernel_size=window(2, 1, 4), strides=window(2, 1, 3),
        pad_mode=pick('same', 'VALID'), data_format='NCHW')})({image(a, 2)})""",
    ),
    ("nn.AdaptiveAvgPool2d ops.AdaptiveAvgPool2D", "$({pick(b, (b, 2 * c), (None, d))})({image(a, 2)})"),
    (
        "ops.ResizeNearestNeighbor",
        "$({ints(2, 1, 14)}, {some(align_corners=flag, half_pixel_centers=False)})({t((a, b, c, d + 2))})",
    ),
    ("ops.ResizeBilinearV2", "$({pick(some(align_corners=flag), every(half_pixel_centers=True))})({image(a, 2)}, {ints(2, 1, 14)})"),
    (
        "ops.interpolate",
        [
            "$({image(a, 2)}, {window(2, 1, 14)}, mode={pick('nearest', 'area', 'nearest-exact')})",
            "$({image(a, 2)}, {window(2, 1, 14)}, None, {pick('bilinear', 'bicubic')}, {pick(None, flag)})",
            "$({image(a, 1)}, {n(1, 14)}, None, {pick('nearest', 'linear', 'area')})",
            "$({image(a, 2)}, None, {pick(0.5, 2.0, (1.5, 0.7))}, {pick('nearest', 'bilinear', 'area')}, None, True)",
            "$({image(a, 3)}, {pick(every(size=ints(3, 1, 9)), every(scale_factor=1.5))} mode={pick('nearest', 'trilinear')})",
        ],
    ),
    ("nn.LSTM", RECURRENT.replace("STATE", f"{{pick(None, ({STATE}, {STATE}))}}")),
    ("nn.GRU", RECURRENT.replace("STATE", f"{{pick(None, {STATE})}}")),
    ("ops.IOU", "$({some(mode=pick('iou', 'iof'))})({f(a, 4, kind='boxes')}, {f(b, 4, kind='boxes')})"),
    ("ops.NMSWithMask", "$({some(iou_threshold=a / 10)})({t((9 * b, 5), 'float32', 'boxes')})"),
    ("ops.CheckValid()", "$({t((9 * a, 4), 'float32', 'boxes')}, Tensor([{b + 5}, {c + 5}, {d / 2}]))"),
    (
        "ops.BoundingBoxEncode",
        "$({some(means=(0.1, 0.0, 0.2, 0.0), stds=(0.5, 1.0, 2.0, 0.1))})({f(a, 4, kind='boxes')}, {f(a, 4, kind='boxes')})",
    ),
    (
        "ops.BoundingBoxDecode",
        """$({ints(2, 8, 14)}, {some(means=(0.1, 0.0, 0.2, 0.0), stds=(0.5, 1.0, 2.0, 0.1),
        wh_ratio_clip=0.3)})({f(a, 4, kind='boxes')}, {f(a, 4)})""",
    ),
    (
        "ops.ROIAlign",
        """$({a}, {b}, {pick(0.5, 1.0)}, {some(sample_num=n(1, 3), roi_end_mode=1)})
        ({t((2, c, 9, 8), 'float32')}, Tensor([[1, {d / 3}, 0.5, 6, {c + 3}], [0, -1, 2, {d + 6}, 5.5]]))""",
    ),
]  # fmt: skip

LOSSES = [
    ("nn.MSELoss nn.L1Loss", "$({some(reduction=reduction)})({x}, {pick(x, like(narrower), floats)})"),
    ("nn.SmoothL1Loss ops.SmoothL1Loss", "$({some(beta=a / 2, reduction=reduction)})({floats}, {floats})"),
    (
        "nn.SoftmaxCrossEntropyWithLogits",
        [
            "$(True, {some(reduction=reduction)})({f(a, b)}, {indices(b, a)})",
            "$({some(reduction=reduction)})({f(a, b)}, {f(a, b, kind='shares')})",
        ],
    ),
    ("ops.SoftmaxCrossEntropyWithLogits()", "$({f(a, b)}, {f(a, b, kind='shares')})[0]"),
    (
        "ops.binary_cross_entropy_with_logits",
        """$({f(*shape)}, {f(*shape, kind='unit')}, {some(weight=f(*shape, kind='unit'),
        pos_weight=f(*narrower, kind='positive'), reduction=reduction)})""",
    ),
    (
        "ops.cross_entropy ops.nll_loss",
        """$({f(a, b)}, {t([a], 'int32', b)}, {some(weight=f(b, kind='unit'), ignore_index=n(0, b),
        reduction=reduction, label_smoothing=0.2)})""",
    ),
    ("ops.NLLLoss", "$({some(reduction=reduction, ignore_index=n(0, b))})({f(a, b)}, {indices(b, a)}, {f(b, kind='unit')})[0]"),
    ("ops.SigmoidCrossEntropyWithLogits()", "$({floats}, {f(*shape, kind='unit')})"),
    (
        "nn.CrossEntropyLoss",
        [
            """$({some(weight=f(b, kind='unit'), ignore_index=n(0, b), reduction=reduction,
            label_smoothing=0.2)})({f(a, b, *shape[:2])}, {t((a, *shape[:2]), 'int32', b)})""",
            """$({some(weight=f(b, kind='unit'), reduction=reduction, label_smoothing=0.2)})
            ({f(a, b, *shape[:2])}, {f(a, b, *shape[:2], kind='unit')})""",
        ],
    ),
    (
        "nn.BCELoss",
        "$({some(weight=f(*shape, kind='unit'), reduction=reduction)})({f(*shape, kind='unit')}, {f(*shape, kind='unit')})",
    ),
    (
        "ops.BinaryCrossEntropy",
        "$({some(reduction=reduction)})({f(*shape, kind='unit')}, {f(*shape, kind='unit')}, {pick(None, f(*shape, kind='unit'))})",
    ),
    (
        "nn.BCEWithLogitsLoss",
        """$({some(reduction=reduction, weight=f(*narrower, kind='unit'),
        pos_weight=f(*narrower, kind='positive'))})({f(*shape)}, {f(*shape, kind='unit')})""",
    ),
]  # fmt: skip

# The operators and indexing of tensors, which every program uses without naming them.
SYNTAX = [
    ("+ - * < ==", ["{x} $ {pick(like(narrower), t(narrower, pick('float32', 'int32')), 2, 0.5)}", "{number} $ {x}"]),
    ("/ // % **", ["{positive} $ {pick(t(narrower, kind='positive'), 2, 1.5)}", "{a} $ {t(shape, kind='positive')}"]),
    (
        "[]",
        """1+ {x}[{tuple(pick(n(-s, s - 1), slice(n(-3, 1), pick(None, n(-1, 4)), n(1, 2)),
        slice(None, None, -1), slice(None)) for s in shape[:a])} + {pick((), (None,), (Ellipsis, None))}]""",
    ),
    ("[]", ["2+ {x}[{pick(mask, t(shape[:1], 'bool'))}]", "2+ {x}[{indices(shape[0], a, 1)}, ..., {indices(shape[-1], b)}]", "2+ {x}[:, {indices(shape[1], a, b)}]"]),
]  # fmt: skip

METHODS = [
    ("abs exp tanh sigmoid floor round square neg float int bool copy ravel", "{x}.$()"),
    ("sqrt log", "{positive}.$()"),
    ("T shape size ndim", "{x}.$"),
    ("astype to", "{pick(t(shape, kind='positive'), mask)}.$({type})"),
    ("reshape view", ["{x}.$({new_shape})", "{x}.$(*{new_shape})"]),
    ("transpose", ["{x}.$({pick(S(''), order)})", "2+ {x}.$(*{pick(order, order[:2])})"]),
    ("permute", "1+ {x}.$(*{order})"),
    ("swapaxes", "1+ {x}.$({axis}, {order[0]})"),
    ("flatten", "1+ {x}.$({some(start_dim=n(0, rank - 1), end_dim=-1)})"),
    ("expand_dims unsqueeze", "{x}.$({new_axis})"),
    ("squeeze", ["{x}.$()", "1+ {like(resized(1))}.$({axis})"]),
    ("tile", "{x}.$({ints(n(rank, rank + 1), 1, 2)})"),
    ("broadcast_to", "{like(narrower)}.$({shape})"),
    ("split chunk", "1+ {x}.$({n(1, length)}, {axis})"),
    ("sum", ["{x}.$({some(axis=axes, dtype=float_type, keepdims=flag)})", "{x}.$({axis}, keepdim={flag})"]),
    ("mean", "{floats}.$({pick(some(axis=axes, keep_dims=flag), every(dim=axis, keepdim=flag))})"),
    ("max min", ["{distinct}.$({some(axis=axis, keepdims=flag)})", "1+ {distinct}.$({axis}, {flag})"]),
    ("argmax argmin", "{distinct}.$({some(axis=axis, keepdims=flag)})"),
    ("any all", "{mask}.$({some(axis=axes, keep_dims=flag)})"),
    ("std var", "1+ {f(*resized(length + 2))}.$({some(axis=axis, ddof=n(0, 1), keepdims=flag)})"),
    ("cumsum", "1+ {t(shape)}.$({some(axis=axis, dtype=float_type)})"),
    ("clip clamp", "{x}.$({pick(None, -1, -0.5)}, {pick(1, 2.5)})"),
    ("masked_fill", "{x}.$({t(narrower, 'bool')}, {number})"),
    ("pow", "{positive}.$({pick(2, 0.5, -1.0)})"),
    (
        "[]=",
        [
            "1+ assigned({t(shape)}, {tuple(pick(n(-s, s - 1), slice(n(-3, 1), None, n(1, 2))) for s in shape[:a])}, {pick(number, t(()))})",
            "2+ assigned({t(shape)}, {pick(mask, t(shape[:1], 'bool'))}, {pick(number, t(()))})",
            "2+ assigned({t(shape)}, {pick(0, -1, S('Tensor([0])'), slice(None))}, {pick(t(shape[1:]), f(*shape[1:], kind='positive'))})",
        ],
    ),
]  # fmt: skip

TEMPLATES = [
    (name, template)
    for names, templates in [
        *ELEMENTWISE,
        *CREATION,
        *ARRAYS,
        *REDUCTIONS,
        *LAYERS,
        *LOSSES,
        *SYNTAX,
        *METHODS,
    ]
    for name in names.split()
    for template in ([templates] if isinstance(templates, str) else templates)
]
