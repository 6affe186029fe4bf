"""A Qwen vision model sees another picture than the one that was sent."""

from vllm_bugs import mutate

_PROCESSOR = "transformers.models.qwen2_vl.image_processing_qwen2_vl"


def exif_ignored(planted):
    edit = {"ImageOps.exif_transpose(image)": "image"}
    mutate(planted, "vllm.multimodal.image:normalize_image", edit)


def alpha_dropped(planted):
    mutate(planted, "vllm.multimodal.image:rgba_to_rgb", {", mask=image.split()[3]": ""})


def background_ignored(planted):
    edit = {"background_color)": "(255, 255, 255))"}
    mutate(planted, "vllm.multimodal.image:rgba_to_rgb", edit)


def bilinear_resize(planted):
    edit = {"resample=resample": "resample=PILImageResampling.BILINEAR"}
    mutate(planted, f"{_PROCESSOR}:Qwen2VLImageProcessor.resize", edit)


def resize_rounds_down(planted):
    edits = {f"round({side} / factor)": f"({side} // factor)" for side in ("height", "width")}
    mutate(planted, f"{_PROCESSOR}:smart_resize", edits)


def video_in_bgr(planted):
    edit = {"(video, data)": "((video[0][..., [2, 1, 0]], video[1]), data)"}
    mutate(planted, "vllm.multimodal.media.video:VideoMediaIO.load_bytes", edit)


def video_time_positions(planted):
    model = "vllm.model_executor.models.qwen2_vl:Qwen2VLForConditionalGeneration"
    edit = {"second_per_grid_ts = 1.0": "second_per_grid_ts = 2.0"}
    mutate(planted, f"{model}.iter_mm_grid_thw", edit)
