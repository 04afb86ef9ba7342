FROM rai-test/debian-python:1
COPY servers /opt/servers
COPY rabbitmq-entrypoint /usr/local/bin/docker-entrypoint.sh
RUN useradd --system --home-dir /var/lib/rabbitmq rabbitmq \
    && install -d -o rabbitmq -g rabbitmq /var/lib/rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d
ENV PATH=/opt/servers/lib/rabbitmq/sbin:/opt/servers/lib/erlang/bin:/usr/local/bin:/usr/sbin:/usr/bin \
    HOME=/var/lib/rabbitmq LANG=C.UTF-8 ERL_ROOTDIR=/opt/servers/lib/erlang \
    RABBITMQ_CONFIG_FILES=/etc/rabbitmq/conf.d RABBITMQ_ENABLED_PLUGINS_FILE=/etc/rabbitmq/enabled_plugins \
    RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/mnesia RABBITMQ_LOG_BASE=/var/lib/rabbitmq RABBITMQ_LOGS=-
VOLUME /var/lib/rabbitmq
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["rabbitmq-server"]
