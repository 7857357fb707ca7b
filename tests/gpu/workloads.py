"""The test set: real PyTorch and CuPy workloads, none of which calibration runs.

Each function sets a workload up and returns one call of it. The model's form was chosen with the
help of two in every three of the first 72. The rest are sealed: their errors are reported, and
never tuned on. Add new ones at the end.
"""

import cupy
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

WORKLOADS = {}
HALF, BF16, DOUBLE = torch.float16, torch.bfloat16, torch.float64


def register_workload(function):
    WORKLOADS[function.__name__.removeprefix("set_up_")] = function
    return function


def is_sealed(name):
    index = list(WORKLOADS).index(name)
    return index >= 72 or index % 3 == 2


def make_normal(*shape, dtype=torch.float32):
    return torch.randn(*shape, dtype=dtype, device="cuda")


def make_integers(high, *shape, dtype=torch.int64):
    return torch.randint(high, shape, dtype=dtype, device="cuda")


def register_function(name, function, make_inputs):
    def set_up():
        inputs = make_inputs()
        return lambda: function(*inputs)

    WORKLOADS[name] = set_up


def make_inference_call(model, *inputs):
    model.eval()

    def call():
        with torch.inference_mode():
            model(*inputs)

    return call


def make_vision_model(name, batch, dtype=HALF, channels_last=False):
    """An untrained network whose batch norms have seen data, so that values stay in range."""
    with torch.device("cuda"):
        model = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model.to(dtype=dtype, memory_format=layout)
    images = make_normal(batch, 3, 224, 224, dtype=dtype).to(memory_format=layout)
    with torch.no_grad():
        model(images)
    return model, images


def make_training_call(model, inputs, optimiser=torch.optim.SGD):
    step = optimiser(model.parameters(), lr=1e-5)
    with torch.no_grad():
        target = torch.randn_like(model(inputs))

    def call():
        step.zero_grad()
        F.mse_loss(model(inputs), target, reduction="sum").div(len(inputs)).backward()
        step.step()

    return call


def make_encoder(width, layers, dtype):
    layer = nn.TransformerEncoderLayer(
        width, width // 64, 4 * width, activation="gelu", batch_first=True, device="cuda", dtype=dtype
    )
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def capture_graph(call):
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return lambda keep=call: graph.replay()


def compile_kernel(kernel_name, body, threads, *arrays):
    """A CUDA kernel with index `i` and float pointers a, b, c."""
    names = ", ".join(f"float *{name}" for name in "abc"[: len(arrays)])
    body = "int i = blockIdx.x * 256 + threadIdx.x;" + body
    source = f'extern "C" __global__ void {kernel_name}({names}) {{ {body} }}'
    kernel = cupy.RawKernel(source, kernel_name)
    arguments = tuple(cupy.asarray(array) for array in arrays)
    return lambda: kernel((threads // 256,), (256,), arguments)


def make_random_graph(nodes, degree):
    offsets = torch.arange(nodes + 1, device="cuda") * degree
    targets = make_integers(nodes, nodes, degree).sort().values.flatten()
    return torch.sparse_csr_tensor(offsets, targets, make_normal(nodes * degree), (nodes, nodes))


def make_positive_definite(*shape, dtype=torch.float32):
    a = make_normal(*shape, dtype=dtype)
    return a @ a.mT + shape[-1] * torch.eye(shape[-1], dtype=dtype, device="cuda")


# Whole models.
for _name, _arguments in {
    "resnet50_b64": ("resnet50", 64),
    "resnet50_b1": ("resnet50", 1),
    "vgg16_b32": ("vgg16", 32, HALF, True),
    "mobilenet_v3_b128": ("mobilenet_v3_large", 128),
    "convnext_b32": ("convnext_tiny", 32, torch.float32),
    "vit_b32": ("vit_b_16", 32, BF16),
    "densenet_b64": ("densenet121", 64),
    "efficientnet_b64": ("efficientnet_b0", 64, BF16, True),
    "swin_b32": ("swin_t", 32),
}.items():
    WORKLOADS[_name] = lambda arguments=_arguments: make_inference_call(*make_vision_model(*arguments))

WORKLOADS["resnet50_train"] = lambda: make_training_call(*make_vision_model("resnet50", 64, BF16, True))
WORKLOADS["resnet18_train_fp32"] = lambda: make_training_call(
    *make_vision_model("resnet18", 128, torch.float32)
)
WORKLOADS["encoder_train"] = lambda: make_training_call(
    make_encoder(768, 6, BF16), make_normal(16, 512, 768, dtype=BF16), torch.optim.AdamW
)
WORKLOADS["encoder_b4"] = lambda: make_inference_call(
    make_encoder(1024, 8, HALF), make_normal(4, 256, 1024, dtype=HALF)
)
WORKLOADS["encoder_fp32"] = lambda: make_inference_call(
    make_encoder(512, 4, torch.float32), make_normal(16, 256, 512)
)
WORKLOADS["lstm"] = lambda: make_inference_call(
    nn.LSTM(512, 1024, 2, device="cuda"), make_normal(64, 128, 512)
)
WORKLOADS["resnet18_graph"] = lambda: capture_graph(make_inference_call(*make_vision_model("resnet18", 4)))


@register_workload
def set_up_decoder_step():
    layers = [
        [make_normal(*shape, dtype=BF16) / 64 for shape in ((12288, 4096), (11008, 4096), (4096, 11008))]
        for _ in range(4)
    ]
    keys, values = (make_normal(8, 32, 1024, 128, dtype=BF16) for _ in range(2))
    token = make_normal(8, 4096, dtype=BF16)

    def call():
        x = token
        for attend, up, down in layers:
            query = F.linear(F.rms_norm(x, (4096,)), attend)[:, :4096].reshape(8, 32, 1, 128)
            x = x + F.scaled_dot_product_attention(query, keys, values).reshape(8, 4096)
            x = x + F.linear(F.silu(F.linear(x, up)), down)

    return capture_graph(call)


@register_workload
def set_up_small_mlp_train():
    layers = [part for _ in range(6) for part in (nn.Linear(256, 256), nn.Tanh())]
    return make_training_call(nn.Sequential(*layers).cuda(), make_normal(128, 256), torch.optim.Adam)


# Attention and convolution.
register_function(
    "attention_causal",
    lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True),
    lambda: [make_normal(8, 16, 2048, 64, dtype=BF16) for _ in range(3)],
)
register_function(
    "attention_fp32", F.scaled_dot_product_attention, lambda: [make_normal(8, 16, 512, 64) for _ in range(3)]
)
register_function(
    "attention_unfused",
    lambda q, k, v: (q @ k.mT / 8).softmax(-1) @ v,
    lambda: [make_normal(8, 16, 1024, 64, dtype=HALF) for _ in range(3)],
)
register_function(
    "conv3x3_fp16",
    F.conv2d,
    lambda: (make_normal(64, 128, 56, 56, dtype=HALF), make_normal(128, 128, 3, 3, dtype=HALF)),
)
register_function(
    "depthwise",
    lambda x, w: F.conv2d(x, w, groups=256),
    lambda: (make_normal(32, 256, 56, 56), make_normal(256, 1, 5, 5)),
)
register_function("conv3d", F.conv3d, lambda: (make_normal(4, 16, 64, 64, 64), make_normal(16, 16, 3, 3, 3)))
register_function("max_pool", lambda x: F.max_pool2d(x, 3, 2), lambda: [make_normal(64, 64, 112, 112)])
register_function(
    "upsample",
    lambda x: F.interpolate(x, scale_factor=2, mode="bicubic"),
    lambda: [make_normal(4, 16, 512, 512)],
)

# Normalisation, reduction and element-wise work.
register_function(
    "layer_norm", lambda x: F.layer_norm(x, (4096,)), lambda: [make_normal(16384, 4096, dtype=HALF)]
)
register_function("group_norm", lambda x: F.group_norm(x, 32), lambda: [make_normal(32, 256, 64, 64)])
register_function("softmax", lambda x: x.softmax(-1), lambda: [make_normal(65536, 1024)])
register_function(
    "cross_entropy",
    F.cross_entropy,
    lambda: (make_normal(4096, 50304, dtype=BF16), make_integers(50304, 4096)),
)
register_function("column_variance", lambda x: x.var(0), lambda: [make_normal(16384, 4096)])
register_function("argmax", lambda x: x.argmax(1), lambda: [make_normal(8192, 8192)])
register_function("gelu", F.gelu, lambda: [make_normal(1 << 27, dtype=BF16)])
register_function("dropout", F.dropout, lambda: [make_normal(1 << 26)])
register_function("lgamma", torch.lgamma, lambda: [make_normal(1 << 26) * 4])
register_function("bessel_fp64", torch.special.bessel_j0, lambda: [make_normal(1 << 25, dtype=DOUBLE) * 6])
register_function("random_normal", torch.Tensor.normal_, lambda: [make_normal(1 << 27)])
register_function("transpose", lambda x: x.mT.contiguous(), lambda: [make_normal(8192, 8192)])

# Dense and sparse algebra.
register_function("gemv", torch.mv, lambda: (make_normal(16384, 16384), make_normal(16384)))
register_function(
    "complex_product", torch.mm, lambda: [make_normal(1536, 1536, dtype=torch.complex64) for _ in range(2)]
)
register_function(
    "cholesky_fp64", torch.linalg.cholesky_ex, lambda: [make_positive_definite(6144, 6144, dtype=DOUBLE)]
)
register_function("lu", torch.linalg.lu_factor_ex, lambda: [make_normal(4096, 4096)])
register_function("qr_fp64", torch.geqrf, lambda: [make_normal(8192, 1024, dtype=DOUBLE)])
register_function("batched_inverse", torch.linalg.inv_ex, lambda: [make_positive_definite(16384, 24, 24)])
register_function(
    "triangular_solve",
    lambda a, b: torch.linalg.solve_triangular(a, b, upper=True),
    lambda: (make_positive_definite(4096, 4096).triu(), make_normal(4096, 1024)),
)
register_function(
    "sparse_times_dense", torch.mm, lambda: (make_random_graph(1 << 18, 24), make_normal(1 << 18, 64))
)
register_function(
    "sampled_product",
    torch.sparse.sampled_addmm,
    lambda: (make_random_graph(1 << 17, 32), make_normal(1 << 17, 64), make_normal(1 << 17, 64).mT),
)

# Spectral.
register_function("fft2_real", torch.fft.rfft2, lambda: [make_normal(16, 1500, 1500)])
register_function("fft3_fp64", torch.fft.fftn, lambda: [make_normal(192, 192, 192, dtype=torch.complex128)])
register_function(
    "fft_convolution",
    lambda x, h: torch.fft.irfft(torch.fft.rfft(x) * h),
    lambda: (make_normal(256, 100000), make_normal(50001, dtype=torch.complex64)),
)

# Sort, scan and search.
register_function("sort", torch.sort, lambda: [make_normal(1 << 25)])
register_function("sort_rows", torch.sort, lambda: [make_normal(16384, 1000)])
register_function("top_k", lambda x: x.topk(64), lambda: [make_normal(2048, 32768)])
register_function("scan_flat", lambda x: x.cumsum(0), lambda: [make_normal(1 << 27)])
register_function("scan_rows", lambda x: x.cumsum(1), lambda: [make_normal(8192, 8192)])
register_function(
    "binary_search", torch.searchsorted, lambda: (make_normal(1 << 22).sort().values, make_normal(1 << 23))
)
register_function("unique", torch.unique, lambda: [make_integers(1 << 20, 1 << 24)])
register_function("histogram", lambda x: x.histc(256, -4, 4), lambda: [make_normal(1 << 26)])
register_function("select", lambda x: x[x > 0.5], lambda: [make_normal(1 << 26)])

# Graphs and tables.
register_function(
    "embedding_bag", F.embedding_bag, lambda: (make_integers(1 << 21, 65536, 32), make_normal(1 << 21, 64))
)
register_function(
    "message_passing",
    lambda x, source, target: torch.zeros_like(x).index_add_(0, target, x[source]),
    lambda: (make_normal(1 << 18, 32), make_integers(1 << 18, 1 << 22), make_integers(1 << 18, 1 << 22)),
)
register_function(
    "label_propagation",
    lambda label, source, target: label.scatter_reduce(0, target, label[source], "amin"),
    lambda: (
        make_integers(1 << 22, 1 << 22),
        make_integers(1 << 22, 1 << 24),
        make_integers(1 << 22, 1 << 24),
    ),
)


@register_workload
def set_up_breadth_first_search():
    nodes = 1 << 21
    neighbours = make_integers(nodes, nodes, 8)

    def call():
        visited = torch.zeros(nodes, dtype=torch.bool, device="cuda")
        frontier = neighbours[0]
        while len(frontier):
            visited[frontier] = True
            reached = neighbours[frontier].flatten()
            frontier = reached[~visited[reached]].unique()

    return call


@register_workload
def set_up_k_means():
    points, centres = make_normal(1 << 19, 32), make_normal(256, 32)
    return lambda: torch.zeros_like(centres).index_add_(0, torch.cdist(points, centres).argmin(1), points)


# Stencils and simulation.
@register_workload
def set_up_heat_3d():
    body = """
        int x = i % 512, y = i / 512 % 512, z = i >> 18;
        if (x % 511 && y % 511 && z % 255)
            b[i] = 0.4f * a[i] + 0.1f * (a[i - 1] + a[i + 1] + a[i - 512] + a[i + 512]
                                         + a[i - 262144] + a[i + 262144]);"""
    return compile_kernel("heat_3d", body, 1 << 26, make_normal(1 << 26), make_normal(1 << 26))


register_function(
    "jacobi_fp64",
    lambda u: (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4,
    lambda: [make_normal(4096, 4096, dtype=DOUBLE)],
)


@register_workload
def set_up_n_body():
    body = """
        float4 *p = (float4 *)a, me = p[i], f = {0, 0, 0, 0};
        for (int j = 0; j < 8192; j++) {
            float4 o = p[j];
            float x = o.x - me.x, y = o.y - me.y, z = o.z - me.z;
            float r = rsqrtf(x * x + y * y + z * z + 0.01f), s = o.w * r * r * r;
            f.x += s * x, f.y += s * y, f.z += s * z;
        }
        ((float4 *)b)[i] = f;"""
    return compile_kernel("n_body", body, 1 << 18, make_normal(1 << 20), make_normal(1 << 20))


@register_workload
def set_up_black_scholes():
    body = """
        float s = 100 + 15 * a[i], t = 0.1f + fabsf(b[i]), v = 0.3f * sqrtf(t);
        float d = (logf(fabsf(s) / 100) + 0.065f * t) / v;
        c[i] = s * normcdff(d) - 100 * expf(-0.02f * t) * normcdff(d - v);"""
    return compile_kernel("black_scholes", body, 1 << 26, *(make_normal(1 << 26) for _ in range(3)))


@register_workload
def set_up_mandelbrot():
    body = """
        double cx = i % 2048 / 800.0 - 2, cy = i / 2048 / 900.0 - 1.1, x = 0, y = 0;
        int n = 0;
        for (; n < 500 && x * x + y * y < 4; n++) {
            double next = x * x - y * y + cx;
            y = 2 * x * y + cy, x = next;
        }
        a[i] = n;"""
    return compile_kernel("mandelbrot", body, 1 << 22, make_normal(1 << 22))


# Bound by the host.
register_function("tiny_operations", lambda x: (x * 2 + 1).relu().sum(), lambda: [make_normal(4096)])
register_function(
    "upload_and_scale",
    lambda x: x.to("cuda", non_blocking=True).float().div(255),
    lambda: [torch.randint(255, (1 << 25,), dtype=torch.uint8).pin_memory()],
)


@register_workload
def set_up_two_streams():
    streams = torch.cuda.Stream(), torch.cuda.Stream()
    rows, image = make_normal(64, 1 << 18), make_normal(16, 32, 256, 256)
    torch.cuda.synchronize()

    def call():
        with torch.cuda.stream(streams[0]):
            rows.logcumsumexp(1)
        with torch.cuda.stream(streams[1]):
            F.avg_pool2d(image, 5, 1)

    return call


# All sealed, from here on.
WORKLOADS["alexnet_b256"] = lambda: make_inference_call(*make_vision_model("alexnet", 256))
WORKLOADS["squeezenet_b128"] = lambda: make_inference_call(
    *make_vision_model("squeezenet1_1", 128, torch.float32)
)
WORKLOADS["shufflenet_b256"] = lambda: make_inference_call(*make_vision_model("shufflenet_v2_x1_0", 256))
WORKLOADS["regnet_b64"] = lambda: make_inference_call(*make_vision_model("regnet_y_3_2gf", 64, torch.float32))
WORKLOADS["mobilenet_v2_train"] = lambda: make_training_call(
    *make_vision_model("mobilenet_v2", 128, torch.float32)
)
WORKLOADS["gru"] = lambda: make_inference_call(nn.GRU(256, 512, 2, device="cuda"), make_normal(128, 256, 256))
register_function("small_log_softmax", lambda x: x.log_softmax(-1), lambda: [make_normal(16384, 512)])
register_function(
    "deconvolution",
    lambda x, w: F.conv_transpose2d(x, w, stride=2),
    lambda: (make_normal(32, 128, 64, 64), make_normal(128, 64, 4, 4)),
)
register_function(
    "grid_sample",
    lambda x, grid: F.grid_sample(x, grid, align_corners=False),
    lambda: (make_normal(16, 32, 256, 256), make_normal(16, 256, 256, 2) / 2),
)
register_function("unfold", lambda x: F.unfold(x, 3), lambda: [make_normal(4, 64, 224, 224)])
register_function(
    "concatenate", lambda a, b: torch.cat((a, b), 1), lambda: [make_normal(16384, 3000) for _ in range(2)]
)
register_function("median_rows", lambda x: x.median(1), lambda: [make_normal(4096, 8192)])
register_function(
    "permutation", lambda x: x[torch.randperm(len(x), device="cuda")], lambda: [make_normal(1 << 23)]
)
register_function("sampling", lambda p: torch.multinomial(p, 1), lambda: [make_normal(1024, 50000).abs()])
register_function("manhattan_distances", lambda x: torch.cdist(x, x, p=1), lambda: [make_normal(2048, 512)])
register_function("kronecker", torch.kron, lambda: (make_normal(128, 128), make_normal(80, 80)))
register_function(
    "arctangent_fp64", torch.atan2, lambda: [make_normal(1 << 25, dtype=DOUBLE) for _ in range(2)]
)
register_function(
    "symmetric_eigenvalues", torch.linalg.eigvalsh, lambda: [make_positive_definite(2048, 2048)]
)
register_function(
    "spectrogram",
    lambda x, window: torch.stft(x, 400, 160, window=window, return_complex=True).abs(),
    lambda: (make_normal(64, 480000), torch.hann_window(400, device="cuda")),
)


@register_workload
def set_up_game_of_life():
    body = """
        int n = 0;
        for (int y = -8192; y <= 8192; y += 8192)
            for (int x = -1; x <= 1; x++)
                n += a[(i + x + y) & 0x3ffffff] > 0;
        b[i] = n == 3 || (n == 4 && a[i] > 0);"""
    return compile_kernel("game_of_life", body, 1 << 26, make_normal(1 << 26), make_normal(1 << 26))
