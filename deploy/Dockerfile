# One image for all four services. Build it from the checkout's top.
# The executor needs sh, coreutils and grep, which this base has.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /checkout
COPY . .
RUN python -m venv /opt/build \
    && /opt/build/bin/pip install --no-cache-dir -c requirements.lock hatchling \
    && /opt/build/bin/hatchling build -t wheel \
    && python -m venv /opt/rai \
    && /opt/rai/bin/pip install --no-cache-dir -c requirements.lock dist/*.whl

FROM ${BASE}
RUN useradd --uid 8640 --no-create-home --home-dir /var/lib/rai rai && install -d -o rai -g rai -m 700 /var/lib/rai
COPY --from=build /opt/rai /opt/rai
ENV PATH=/opt/rai/bin:$PATH RAID_DATA=/var/lib/rai
USER rai
ENTRYPOINT ["raid"]
