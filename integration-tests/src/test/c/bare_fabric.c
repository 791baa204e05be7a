/*
 * bare_fabric read|write COUNT BYTES MILLISECONDS: the floor of the fabric transport. Two processes poll libfabric's tcp
 * provider on loopback without pause. One starts COUNT transfers at once and waits for them, again and again. It checks
 * the bytes, and prints the nanoseconds of one such batch.
 */
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void) 0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

enum { KEY = 7, MAX_COUNT = 256, HUGE_PAGE = 2 << 20 };

static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static fi_addr_t peer;
static size_t count, bytes;
static uint64_t *words;

static void open_endpoint(void) {
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    hints->caps = FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("tcp");
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    REQUIRE(!fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", "0", FI_SOURCE, hints, &info));
    REQUIRE(!fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL));
    REQUIRE(!fi_av_open(domain, &(struct fi_av_attr) {.type = FI_AV_TABLE}, &av, NULL));
    REQUIRE(!fi_cq_open(domain, &(struct fi_cq_attr) {.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    REQUIRE(!fi_endpoint(domain, info, &ep, NULL) && !fi_ep_bind(ep, &av->fid, 0));
    REQUIRE(!fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(ep));
}

static void fill(uint64_t seed) {
    for (size_t i = 0; i < count * bytes / sizeof *words; i++) {
        words[i] = seed * (i + 1);
    }
}

static size_t poll_completions(void) {
    struct fi_cq_entry entries[32];
    ssize_t result = fi_cq_read(cq, entries, 32);
    REQUIRE(result > 0 || result == -FI_EAGAIN);
    return result > 0 ? result : 0;
}

static void serve(int address_pipe) {
    struct fid_mr *mr;
    char address[64];
    size_t length = sizeof address;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fill(3);
    open_endpoint();
    REQUIRE(!fi_mr_reg(domain, words, count * bytes, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));
    REQUIRE(!fi_getname(&ep->fid, address, &length) && write(address_pipe, address, length) > 0);
    for (;;) {
        poll_completions();
    }
}

static void run_batch(int writes) {
    static struct fi_context2 contexts[MAX_COUNT];
    for (size_t posted = 0, done = 0; done < count; done += poll_completions()) {
        for (ssize_t result = 0; posted < count && result == 0; posted += result == 0) {
            struct iovec local = {(char *) words + posted * bytes, bytes};
            struct fi_rma_iov remote = {posted * bytes, bytes, KEY};
            struct fi_msg_rma message = {&local, NULL, 1, peer, &remote, 1, &contexts[posted]};
            result = writes ? fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                            : fi_readmsg(ep, &message, FI_COMPLETION);
            REQUIRE(result == 0 || result == -FI_EAGAIN);
        }
    }
}

static double now_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static double measure(int writes, double nanos) {
    double start = now_nanos();
    long batches = 0;
    for (; batches == 0 || now_nanos() - start < nanos; batches++) {
        run_batch(writes);
    }
    return (now_nanos() - start) / batches;
}

int main(int argc, char **argv) {
    int address_pipe[2];
    char address[64];
    REQUIRE(argc == 5);
    int writes = !strcmp(argv[1], "write");
    count = atol(argv[2]);
    bytes = atol(argv[3]);
    REQUIRE(count <= MAX_COUNT && !posix_memalign((void **) &words, HUGE_PAGE, count * bytes) && !pipe(address_pipe));
    madvise(words, count * bytes, MADV_HUGEPAGE);
    if (fork() == 0) {
        serve(address_pipe[1]);
    }
    close(address_pipe[1]);
    fill(5);
    open_endpoint();
    REQUIRE(read(address_pipe[0], address, sizeof address) > 0 && fi_av_insert(av, address, 1, &peer, 0, NULL) == 1);

    measure(writes, atol(argv[4]) * 1e6 / 2);
    double nanos = measure(writes, atol(argv[4]) * 1e6);

    fill(0);
    run_batch(0);
    for (size_t i = 0; i < count * bytes / sizeof *words; i++) {
        REQUIRE(words[i] == (writes ? 5 : 3) * (i + 1));
    }
    printf("%.0f\n", nanos);
    return 0;
}
