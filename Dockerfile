# The producer: CUDA torch and the whole pipeline. `make capsule` builds and runs it.
ARG BASE=python:3.11-slim-bookworm

# The source has a stage of its own, so that an edit costs one small layer on top of torch.
FROM ${BASE} AS source
# That is only what .dockerignore admits. A deposit's source has no manifests/.
COPY . /source
RUN mkdir -p /source/manifests /opt/capsule && cp -R /source/capsule /source/manifests /opt/capsule \
    && python -m compileall -q /opt/capsule && chmod -R a+rX /opt/capsule

FROM ${BASE}
ARG BASE
ENV CAPSULE_BASE=${BASE} PYTHONPATH=/opt/capsule HOME=/tmp USER=capsule \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /tmp
# -P keeps the working folder, which is the user's, off the import path.
ENTRYPOINT ["python", "-P", "-m", "capsule"]
CMD ["--help"]

# Unset in a plain build. `make` sets them when it supplies the wheels from the host.
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
COPY requirements/capsule.txt /opt/requirements.txt
RUN python -m pip install --no-cache-dir --progress-bar off --root-user-action ignore \
        --only-binary :all: --require-hashes --no-deps -r /opt/requirements.txt
USER 65534:65534

COPY --from=source /opt/capsule /opt/capsule
