# Debian's Python. Its pip finds the locked wheels in a folder, because the engine has no network.
FROM rai-test/debian-python:1
COPY wheels /wheels
RUN ln -s /usr/bin/python3 /usr/local/bin/python && printf '[global]\nno-index = true\nfind-links = /wheels\n' >/etc/pip.conf
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin
CMD ["python3"]
