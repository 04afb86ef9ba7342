# A whole cluster on one machine. docs/deploying.md says how to start it.
name: rai

x-container: &container
  init: true
  restart: unless-stopped
  logging: {driver: local}  # which rotates its files

x-server: &server
  <<: *container
  ulimits:
    nofile:  # from Docker 29 a container starts with 1,024
      soft: ${RAI_OPEN_FILES:-65536}
      hard: ${RAI_OPEN_FILES:-65536}

x-raid: &raid
  <<: *container
  image: localhost/rai-service  # built by `gateway`
  pull_policy: never
  healthcheck:
    test:
      - CMD
      - python
      - -Sc
      - |
        import http.client, os, sys
        service = http.client.HTTPConnection("127.0.0.1", int(os.environ["RAID_LISTEN"].rpartition(":")[2]))
        service.request("GET", "/healthz")
        answer = service.getresponse()
        print(answer.read().decode())
        sys.exit(answer.status != 200)
    interval: 5s
    timeout: 5s
    start_period: 1m

x-trusted: &trusted
  <<: *raid
  networks: [default, database]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{path: deploy/services.env, required: false}]
  depends_on:
    rabbitmq: {condition: service_healthy}
    mongodb: {condition: service_healthy}

x-addresses: &addresses
  RAID_AMQP_URL: amqp://rai:${RAI_BROKER_PASSWORD:?set it in .env, as docs/deploying.md shows}@rabbitmq/rai
  RAID_MONGO_URL: mongodb://rai:${RAI_DATABASE_PASSWORD:?set it in .env, as docs/deploying.md shows}@mongodb/rai?authSource=admin
  RAID_ARCHIVER_URL: http://archiver:8641

services:
  gateway:
    <<: *trusted
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [gateway]
    environment:
      <<: *addresses
      RAID_LISTEN: 0.0.0.0:8640
    ports: ["127.0.0.1:8640:8640"]

  archiver:
    <<: *trusted
    command: [archiver]
    environment:
      <<: *addresses
      RAID_LISTEN: 0.0.0.0:8641
    volumes: ["blobs:/var/lib/rai"]

  scheduler:
    <<: *trusted
    command: [scheduler]
    environment:
      <<: *addresses
      RAID_LISTEN: 0.0.0.0:8642

  executor:
    <<: *raid
    command: [executor]
    user: root  # the engine's socket is worth as much, and its group differs from host to host
    env_file: [{path: deploy/executor.env, required: false}]
    environment:
      RAID_AMQP_URL: amqp://rai-executor:${RAI_EXECUTOR_PASSWORD:?set it in .env, as docs/deploying.md shows}@rabbitmq/rai
      RAID_LISTEN: 0.0.0.0:8643
      RAID_DATA: &jobs ${RAI_EXECUTOR_DATA:-/var/lib/rai-compose}
      DOCKER_HOST: unix:///var/run/docker.sock
    volumes:
      - ${RAI_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      # Jobs are the executor's siblings, and the engine looks their folders up on the host.
      - {type: bind, source: *jobs, target: *jobs, bind: {create_host_path: true}}
    stop_grace_period: ${RAI_DRAIN_TIME:-70m}  # SIGTERM lets running jobs finish
    depends_on:  # so these two also stop only after it has drained
      archiver: {condition: service_healthy}
      scheduler: {condition: service_healthy}

  rabbitmq:
    <<: *server
    image: rabbitmq:4.2
    hostname: rabbitmq  # its data is filed under this name
    command:
      - sh
      - -ec
      - |
        sh /broker-accounts >/etc/rabbitmq/rai.json
        echo 'load_definitions = /etc/rabbitmq/rai.json' >/etc/rabbitmq/conf.d/20-rai.conf
        exec docker-entrypoint.sh rabbitmq-server
    environment:
      RAI_BROKER_PASSWORD: ${RAI_BROKER_PASSWORD:-}
      RAI_EXECUTOR_PASSWORD: ${RAI_EXECUTOR_PASSWORD:-}
    volumes: ["rabbitmq:/var/lib/rabbitmq", "./deploy/broker-accounts:/broker-accounts:ro"]
    healthcheck:  # the port opens once the accounts are loaded
      test: [CMD, bash, -c, ": >/dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 2m

  mongodb:
    <<: *server
    # MongoDB 8 does not run on Linux 6.19 to 7.0.13. Data that it has written needs RAI_MONGO_TAG=8, though.
    image: mongo:${RAI_MONGO_TAG:-7.0}
    networks: [database]
    command: [mongod, --quiet, --wiredTigerCacheSizeGB, "1"]  # by default it takes half of the memory that jobs need
    environment:
      MONGO_INITDB_ROOT_USERNAME: rai
      MONGO_INITDB_ROOT_PASSWORD: ${RAI_DATABASE_PASSWORD:-}
    volumes: ["mongodb:/data/db"]
    healthcheck:  # not on loopback, where a temporary server answers while the account is made
      test: [CMD, bash, -c, ": >/dev/tcp/mongodb/27017"]
      interval: 5s
      start_period: 2m

networks:
  database: {internal: true}

volumes:
  blobs:
  mongodb:
  rabbitmq:
