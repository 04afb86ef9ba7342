ARG PYTHON
FROM ${PYTHON}
COPY servers /opt/servers
COPY mongodb-entrypoint /usr/local/bin/docker-entrypoint.sh
RUN useradd --system mongodb && install -d -o mongodb -g mongodb /data/db \
    && python -m venv /opt/shell && /opt/shell/bin/pip install pymongo
ENV PATH=/opt/servers/bin:$PATH
VOLUME /data/db
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["mongod"]
