FROM python:3.12-slim
WORKDIR /source
COPY pyproject.toml README.md ./
COPY engine engine
COPY cypher cypher
COPY migrations migrations
RUN pip install --no-cache-dir '.[postgres,serve,text]' && useradd --create-home engine && install -d -o engine /state
USER engine
WORKDIR /data
ENV ENGINE_HOME=/state NUMBA_CACHE_DIR=/state/kernels
ENTRYPOINT ["engine"]
CMD ["--help"]
