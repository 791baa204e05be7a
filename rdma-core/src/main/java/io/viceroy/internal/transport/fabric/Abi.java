package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.Struct;
import io.viceroy.internal.linux.Struct.Field;

/**
 * What the binding takes from libfabric's headers. Nothing here has moved between 1.17 and 2.6, but some structs have
 * grown at their end: those that this side allocates have the later size.
 */
final class Abi {
    static final long FI_RMA = 1L << 2;
    static final long FI_READ = 1L << 8;
    static final long FI_WRITE = 1L << 9;
    static final long FI_RECV = 1L << 10;
    static final long FI_TRANSMIT = 1L << 11;
    static final long FI_REMOTE_READ = 1L << 12;
    static final long FI_REMOTE_WRITE = 1L << 13;
    static final long FI_COMPLETION = 1L << 24;
    static final long FI_DELIVERY_COMPLETE = 1L << 28;
    static final long FI_HMEM = 1L << 47;
    static final long FI_CONTEXT2 = 1L << 52;
    static final long FI_CONTEXT = 1L << 59;

    static final int FI_MR_LOCAL = 1 << 2;
    static final int FI_MR_VIRT_ADDR = 1 << 4;
    static final int FI_MR_ALLOCATED = 1 << 5;
    static final int FI_MR_PROV_KEY = 1 << 6;
    static final int FI_MR_ENDPOINT = 1 << 9;
    static final int FI_MR_HMEM = 1 << 10;

    static final int FI_SOCKADDR_IN = 2;
    static final int FI_SOCKADDR_IN6 = 3;
    static final int FI_ADDR_STR = 9;
    static final int FI_EP_RDM = 3;
    static final int FI_THREAD_SAFE = 1;
    static final int FI_PROGRESS_MANUAL = 2;
    static final int FI_RM_ENABLED = 2;
    static final int FI_AV_TABLE = 2;
    static final int FI_CQ_FORMAT_CONTEXT = 1;
    static final int FI_WAIT_NONE = 0;
    static final int FI_WAIT_FD = 3;
    static final int FI_GETWAIT = 5;
    static final int FI_ENABLE = 6;
    static final int FI_OPT_ENDPOINT = 0;
    static final int FI_HMEM_SYSTEM = 0;
    static final int FI_HMEM_CUDA = 1;
    static final int FI_HMEM_ROCR = 2;
    static final int FI_HMEM_ZE = 3;
    static final int FI_HMEM_NEURON = 4;
    static final int FI_HMEM_SYNAPSEAI = 5;

    static final int FI_EAGAIN = 11;
    static final int FI_ENOMEM = 12;
    static final int FI_EINVAL = 22;
    static final int FI_EMFILE = 24;
    static final int FI_ENOSPC = 28;
    static final int FI_ENOSYS = 38;
    static final int FI_ENODATA = 61;
    static final int FI_EOPNOTSUPP = 95;
    static final int FI_EAVAIL = 259;

    static final Struct CONTEXT = new Struct("fi_context2", 64);

    private Abi() {}

    static final class Info {
        static final Struct STRUCT = new Struct("fi_info", 120);
        static final Field NEXT = STRUCT.field("next", 0, 8);
        static final Field CAPS = STRUCT.field("caps", 8, 8);
        static final Field MODE = STRUCT.field("mode", 16, 8);
        static final Field ADDR_FORMAT = STRUCT.field("addr_format", 24, 4);
        static final Field SRC_ADDRLEN = STRUCT.field("src_addrlen", 32, 8);
        static final Field SRC_ADDR = STRUCT.field("src_addr", 48, 8);
        static final Field TX_ATTR = STRUCT.field("tx_attr", 72, 8);
        static final Field RX_ATTR = STRUCT.field("rx_attr", 80, 8);
        static final Field EP_ATTR = STRUCT.field("ep_attr", 88, 8);
        static final Field DOMAIN_ATTR = STRUCT.field("domain_attr", 96, 8);
        static final Field FABRIC_ATTR = STRUCT.field("fabric_attr", 104, 8);

        private Info() {}
    }

    static final class TxAttr {
        static final Struct STRUCT = new Struct("fi_tx_attr", 80);
        static final Field OP_FLAGS = STRUCT.field("op_flags", 16, 8);
        static final Field SIZE = STRUCT.field("size", 48, 8);
        static final Field IOV_LIMIT = STRUCT.field("iov_limit", 56, 8);
        static final Field RMA_IOV_LIMIT = STRUCT.field("rma_iov_limit", 64, 8);

        private TxAttr() {}
    }

    static final class RxAttr {
        static final Struct STRUCT = new Struct("fi_rx_attr", 64);
        static final Field SIZE = STRUCT.field("size", 48, 8);

        private RxAttr() {}
    }

    static final class EpAttr {
        static final Struct STRUCT = new Struct("fi_ep_attr", 96);
        static final Field TYPE = STRUCT.field("type", 0, 4);
        static final Field MAX_MSG_SIZE = STRUCT.field("max_msg_size", 16, 8);

        private EpAttr() {}
    }

    /** Only its beginning. */
    static final class DomainAttr {
        static final Struct STRUCT = new Struct("fi_domain_attr", 48);
        static final Field NAME = STRUCT.field("name", 8, 8);
        static final Field THREADING = STRUCT.field("threading", 16, 4);
        static final Field DATA_PROGRESS = STRUCT.field("data_progress", 24, 4);
        static final Field RESOURCE_MGMT = STRUCT.field("resource_mgmt", 28, 4);
        static final Field AV_TYPE = STRUCT.field("av_type", 32, 4);
        static final Field MR_MODE = STRUCT.field("mr_mode", 36, 4);
        static final Field MR_KEY_SIZE = STRUCT.field("mr_key_size", 40, 8);

        private DomainAttr() {}
    }

    static final class FabricAttr {
        static final Struct STRUCT = new Struct("fi_fabric_attr", 32);
        static final Field NAME = STRUCT.field("name", 8, 8);
        static final Field PROV_NAME = STRUCT.field("prov_name", 16, 8);

        private FabricAttr() {}
    }

    static final class AvAttr {
        static final Struct STRUCT = new Struct("fi_av_attr", 48);
        static final Field TYPE = STRUCT.field("type", 0, 4);
        static final Field COUNT = STRUCT.field("count", 8, 8);

        private AvAttr() {}
    }

    static final class CqAttr {
        static final Struct STRUCT = new Struct("fi_cq_attr", 40);
        static final Field SIZE = STRUCT.field("size", 0, 8);
        static final Field FORMAT = STRUCT.field("format", 16, 4);
        static final Field WAIT_OBJ = STRUCT.field("wait_obj", 20, 4);

        private CqAttr() {}
    }

    static final class CqEntry {
        static final Struct STRUCT = new Struct("fi_cq_entry", 8);
        static final Field OP_CONTEXT = STRUCT.field("op_context", 0, 8);

        private CqEntry() {}
    }

    static final class CqErrEntry {
        static final Struct STRUCT = new Struct("fi_cq_err_entry", 88);
        static final Field OP_CONTEXT = STRUCT.field("op_context", 0, 8);
        static final Field ERR = STRUCT.field("err", 56, 4);
        static final Field PROV_ERRNO = STRUCT.field("prov_errno", 60, 4);

        private CqErrEntry() {}
    }

    static final class EqAttr {
        static final Struct STRUCT = new Struct("fi_eq_attr", 32);
        static final Field WAIT_OBJ = STRUCT.field("wait_obj", 16, 4);

        private EqAttr() {}
    }

    static final class EqErrEntry {
        static final Struct STRUCT = new Struct("fi_eq_err_entry", 48);
        static final Field ERR = STRUCT.field("err", 24, 4);
        static final Field PROV_ERRNO = STRUCT.field("prov_errno", 28, 4);

        private EqErrEntry() {}
    }

    static final class MrAttr {
        static final Struct STRUCT = new Struct("fi_mr_attr", 112);
        static final Field MR_IOV = STRUCT.field("mr_iov", 0, 8);
        static final Field IOV_COUNT = STRUCT.field("iov_count", 8, 8);
        static final Field ACCESS = STRUCT.field("access", 16, 8);
        static final Field REQUESTED_KEY = STRUCT.field("requested_key", 32, 8);
        static final Field IFACE = STRUCT.field("iface", 64, 4);
        static final Field DEVICE = STRUCT.field("device", 72, 8);

        private MrAttr() {}
    }

    static final class Mr {
        static final Struct STRUCT = new Struct("fid_mr", 40);
        static final Field MEM_DESC = STRUCT.field("mem_desc", 24, 8);
        static final Field KEY = STRUCT.field("key", 32, 8);

        private Mr() {}
    }

    static final class Iovec {
        static final Struct STRUCT = new Struct("iovec", 16);
        static final Field BASE = STRUCT.field("iov_base", 0, 8);
        static final Field LEN = STRUCT.field("iov_len", 8, 8);

        private Iovec() {}
    }

    static final class RmaIov {
        static final Struct STRUCT = new Struct("fi_rma_iov", 24);
        static final Field ADDR = STRUCT.field("addr", 0, 8);
        static final Field LEN = STRUCT.field("len", 8, 8);
        static final Field KEY = STRUCT.field("key", 16, 8);

        private RmaIov() {}
    }

    static final class MsgRma {
        static final Struct STRUCT = new Struct("fi_msg_rma", 64);
        static final Field MSG_IOV = STRUCT.field("msg_iov", 0, 8);
        static final Field DESC = STRUCT.field("desc", 8, 8);
        static final Field IOV_COUNT = STRUCT.field("iov_count", 16, 8);
        static final Field ADDR = STRUCT.field("addr", 24, 8);
        static final Field RMA_IOV = STRUCT.field("rma_iov", 32, 8);
        static final Field RMA_IOV_COUNT = STRUCT.field("rma_iov_count", 40, 8);
        static final Field CONTEXT = STRUCT.field("context", 48, 8);

        private MsgRma() {}
    }
}
