# Build from the repository's root: docker build -f deploy/Dockerfile -t streamnb:0.2.0 .
FROM python:3.12.11-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore NUMBA_CACHE_DIR=/var/cache/numba
RUN useradd --uid 10001 --user-group --create-home streamnb \
    && install -d -o streamnb -g streamnb /var/lib/streamnb /var/cache/numba


FROM base AS tests
# Java is for the tests that start a broker of their own, to kill or to secure. The
# walk-through, which a test follows, uses curl. Chromium shows the labelling page.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium curl default-jre-headless git make prometheus \
    && rm -rf /var/lib/apt/lists/*
COPY --chown=streamnb:streamnb . /src
WORKDIR /src
RUN pip install --editable ".[test]"
USER 10001:10001
ENTRYPOINT ["python", "-m", "pytest"]


FROM base AS service
COPY pyproject.toml README.md LICENSE /src/
COPY streamnb /src/streamnb
ARG EXTRAS=fast,registry,aws,llm
ARG ENCODER
RUN pip install "/src[$EXTRAS${ENCODER:+,encoder}]"
COPY deploy/replica.py /usr/local/lib/streamnb/replica.py
USER 10001:10001
WORKDIR /home/streamnb
# Compiles the model into numba's cache, so that a new container is ready in seconds.
RUN ["python", "-c", "from streamnb.model import naive_bayes, tags; naive_bayes.warm_up(vectors=True, tenants=True, explains=True); tags.warm_up(vectors=True)"]
# An encoder is part of the image, so every container has the same one and downloads nothing.
RUN ["python", "-c", "import os; from streamnb.model.encoder_files import find_files; name = os.environ.get('ENCODER'); name and os.symlink(find_files(name, print).tokenizer.parent, 'encoder')"]
ENV STREAMNB_ENCODER=${ENCODER:+/home/streamnb/encoder}
# One that is named only when a container starts is downloaded to the volume, and so only once.
ENV HF_HOME=/var/lib/streamnb/huggingface
ENV STREAMNB_STATE_DIR=/var/lib/streamnb STREAMNB_METRICS_HOST=0.0.0.0 STREAMNB_METRICS_PORT=9464
VOLUME /var/lib/streamnb
EXPOSE 8464 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['STREAMNB_METRICS_PORT']), 4); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["streamnb"]
CMD ["run"]
