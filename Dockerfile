# The producer: CUDA torch and the whole pipeline. `make capsule` builds and runs it.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

# Unset in a plain build. `make` sets them when it supplies the wheels from the host.
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
COPY requirements/capsule.txt /tmp/requirements.txt
RUN python -m pip install --no-cache-dir --progress-bar off --root-user-action ignore \
        --only-binary :all: --require-hashes --no-deps -r /tmp/requirements.txt

# The source comes last, so that an edit does not reinstall torch.
COPY capsule /opt/capsule/capsule
COPY manifests /opt/capsule/manifests
RUN python -m compileall -q /opt/capsule && chmod -R a+rX /opt/capsule

ARG BASE
ENV CAPSULE_BASE=${BASE} PYTHONPATH=/opt/capsule HF_HUB_OFFLINE=1 HOME=/tmp USER=capsule \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65534:65534
WORKDIR /tmp
ENTRYPOINT ["python", "-P", "-m", "capsule"]
CMD ["--help"]
