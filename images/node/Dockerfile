# What every Kubernetes version's node image shares. add-kubernetes.sh makes a node image of it.
ARG DEBIAN
FROM ${DEBIAN}
COPY base/ /
RUN chmod +x /usr/local/bin/* /opt/cni/bin/* \
 && rm -f /etc/systemd/system/*.wants/* \
 && systemctl enable containerd kubelet pod-network local-path \
 && systemctl mask systemd-binfmt systemd-sysctl systemd-modules-load systemd-tmpfiles-clean.timer getty.target console-getty \
 && update-alternatives --set iptables /usr/sbin/iptables-legacy \
 && update-alternatives --set ip6tables /usr/sbin/ip6tables-legacy \
 && mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
ENV container=docker
STOPSIGNAL SIGRTMIN+3
