# An image with flash-attn, built with no GPU at hand. Put the wheel from `./dev package` beside it.
FROM python:3.12-slim-bookworm

COPY whlfit-*.whl /tmp/
RUN pip install --no-cache-dir /tmp/whlfit-*.whl

# The GPUs that this image is for, and the oldest driver on their machines.
ENV WHLFIT_GPU="A100 H100"
ENV WHLFIT_DRIVER="535.104.05"

# Fails in seconds, before torch is even downloaded, if no wheel can work.
RUN whlfit resolve flash-attn --torch 2.4.0+cu121 --official-only --strict > /tmp/wheel-url

RUN pip install --no-cache-dir torch==2.4.0 einops
RUN pip install --no-cache-dir --no-deps "$(cat /tmp/wheel-url)" && whlfit doctor

# At start-up the real GPU speaks for itself.
ENV WHLFIT_GPU=""
ENV WHLFIT_DRIVER=""
COPY train.py .
CMD whlfit probe --no-python && exec python train.py
