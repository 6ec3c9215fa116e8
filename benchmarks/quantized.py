"""Times the variants that models/quantize.py makes, beside ONNX Runtime on the same files."""

from compare import EXPORTED, PEERS, Workload, main

VARIANTS = {
    name: Workload(EXPORTED / name, runs)
    for name, runs in {
        "resnet50_qdq": 60,
        "resnet50_qdq_signed": 60,
        "mobilenet_v2_qlinear": 300,
        "mobilenet_v2_qdq": 300,
        "bert_base_dynamic": 30,
        "bert_base_4_bits": 15,
        "bert_base_optimised": 15,
        "bert_base_float16": 15,
        "resnet50_float16": 30,
    }.items()
}

if __name__ == "__main__":
    main(VARIANTS, PEERS[:2])
