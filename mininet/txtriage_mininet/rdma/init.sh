#!/busybox sh
# Process 1 of the guest. If it ends early the kernel panics, and that ends QEMU.
set -e

/busybox mkdir -p /dev /host /proc
/busybox mount -t proc proc /proc
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do
  # An accelerated CRC refuses a CPU without its instructions. A real loss shows below.
  /busybox insmod "$module" || true
done

/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
/busybox mount -t proc proc /host/proc
/busybox mount -t sysfs sys /host/sys
/busybox mount -t devtmpfs dev /host/dev
/busybox mkdir -p /dev/pts
/busybox mount -t devpts pts /host/dev/pts
/busybox mount -t tmpfs run /host/run

# The kernel makes a port's device when QEMU has told it of the port.
until [ -e /dev/vport*p1 ]; do /busybox sleep 0.1; done
exec 3<>"$(echo /dev/vport*p1)"
cd /host
/busybox mount --move . /
/busybox chroot . /bin/sh -c "$(/busybox cat /command)" <&3 >&3
/busybox poweroff -f
