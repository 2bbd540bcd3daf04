FROM python:3.11-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 throughline \
    && install -d -m 700 -o throughline /data /projects
COPY . /source
RUN pip install --no-cache-dir /source
USER throughline
WORKDIR /projects
ENV THROUGHLINE_HOME=/data THROUGHLINE_HOST=0.0.0.0
EXPOSE 8765
CMD ["throughline", "serve", "--supervised"]
