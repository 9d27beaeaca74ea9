FROM python:3.12-slim
RUN pip install --no-cache-dir uv && useradd --create-home --uid 1000 enwalk && install -d -o enwalk /data

WORKDIR /app
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY . .
RUN uv sync --locked --no-dev --no-editable

USER enwalk
WORKDIR /data
ENV PATH=/app/.venv/bin:$PATH ENWALK_HOME=/data NUMBA_CACHE_DIR=/data/kernels
ENTRYPOINT ["enwalk"]
CMD ["--help"]
