# A model server on a GPU node, and the gate as a Job beside it: `servegate kube run` this file.
servers:
  vlm:
    engine: vllm
    model: Qwen/Qwen3-VL-8B-Instruct
    releases: [0.32.0]
    context_length: 32768
    modalities: [text, image, video]

size: full
cases: [chat, images, video, mixed]

kube:
  image: registry.example.com/servegate:0.2.0  # built from this project's Dockerfile
  namespace: serving
  secret: hub-token                            # its key HF_TOKEN reaches both pods
  deadline: 1800
  deploy:
    vlm:
      gpus: 1
      resources: {cpu: 8, memory: 48Gi}
      node_selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
