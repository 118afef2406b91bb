"""OpenCV's optical flow on the GPU, between two frames of noise. It prints a hash of each result."""

import hashlib
import importlib
import sys


def main() -> None:
    cv2, numpy = importlib.import_module("cv2"), importlib.import_module("numpy")
    if not cv2.ocl.useOpenCL():
        print("OpenCV has no OpenCL device")
        sys.exit(77)
    noise = numpy.random.default_rng(1).integers(0, 256, (1080, 1920), numpy.uint8)
    frames = [cv2.UMat(numpy.roll(noise, shift, (0, 1))) for shift in (0, 3)]
    before, after = (cv2.GaussianBlur(frame, (9, 9), 2) for frame in frames)
    corners = cv2.UMat(numpy.mgrid[40:1880:40, 40:1040:40].T.reshape(1, -1, 2).astype(numpy.float32))
    results = [
        cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0),
        cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(before, after, None),
        cv2.calcOpticalFlowPyrLK(before, after, corners, None)[0],
    ]
    for result in results:
        print(hashlib.sha256(result.get().tobytes()).hexdigest())


if __name__ == "__main__":
    main()
