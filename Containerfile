# An image with the `rowmill` command and the Python package. It has never been built: see docs/install.md.

FROM rust:1.95-trixie AS build
RUN apt-get update && apt-get install --yes --no-install-recommends nodejs npm python3-pip
COPY . /source
RUN /source/.ci/release

# The same Debian as above, so that the wheel finds the glibc that it was built with.
FROM python:3.13-slim-trixie
RUN --mount=type=bind,from=build,source=/source/target/release,target=/release \
    pip install --no-cache-dir /release/rowmill-*.whl && useradd --create-home rowmill
USER rowmill
WORKDIR /jobs
ENTRYPOINT ["rowmill"]
