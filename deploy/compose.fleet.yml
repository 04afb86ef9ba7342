# Added to docker-compose.yml, this lets executors on other machines join. Their traffic is not encrypted.
services:
  rabbitmq:
    ports: ["${RAI_FLEET_ADDRESS:?set it in .env to this machine's address on a private network}:5672:5672"]
  archiver:
    ports: ["${RAI_FLEET_ADDRESS:-}:8641:8641"]
  gateway:  # which executors call for `rai shell`
    ports: ["${RAI_FLEET_ADDRESS:-}:8640:8640"]
    environment:
      RAID_GATEWAY_URL: http://${RAI_FLEET_ADDRESS:-}:8640
  scheduler:
    environment:
      RAID_ARCHIVER_URL: http://${RAI_FLEET_ADDRESS:-}:8641  # it writes the links that executors follow
