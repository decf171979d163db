# From the root of the repository: docker build -f examples/kubernetes/Dockerfile -t heaptop .
FROM debian:12-slim AS build
WORKDIR /heaptop
COPY . .
RUN apt-get update && apt-get install -y --no-install-recommends make dpkg-dev \
	&& scripts/install-packages.sh scripts/packages/build.txt && make -j"$(nproc)" deb

FROM debian:12-slim
RUN --mount=from=build,source=/heaptop/build,target=/build \
	apt-get update && apt-get install -y --no-install-recommends /build/heaptop_*.deb \
	&& rm -r /var/lib/apt/lists
EXPOSE 9479
ENTRYPOINT ["heaptop"]
CMD ["serve", "--web.listen-address", ":9479"]
