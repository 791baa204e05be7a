package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Struct;
import io.viceroy.internal.linux.Struct.Field;

/** What is used of {@code <infiniband/verbs.h>}, on 64-bit Linux. A test compares all of it with the header. */
final class Abi {
    static final int IBV_TRANSPORT_IB = 0;
    static final int IBV_PORT_ACTIVE = 4;
    static final int IBV_LINK_LAYER_ETHERNET = 2;
    static final int IBV_QPF_GRH_REQUIRED = 1;
    static final int IBV_MTU_256 = 1;
    static final int IBV_GID_TYPE_IB = 0;
    static final int IBV_GID_TYPE_ROCE_V2 = 2;

    static final int IBV_ACCESS_LOCAL_WRITE = 1;
    static final int IBV_ACCESS_REMOTE_WRITE = 1 << 1;
    static final int IBV_ACCESS_REMOTE_READ = 1 << 2;
    static final int IBV_ACCESS_RELAXED_ORDERING = 1 << 20;

    static final int IBV_QPT_RC = 2;
    static final int IBV_QPS_INIT = 1;
    static final int IBV_QPS_RTR = 2;
    static final int IBV_QPS_RTS = 3;
    static final int IBV_QPS_ERR = 6;

    static final int IBV_QP_STATE = 1;
    static final int IBV_QP_ACCESS_FLAGS = 1 << 3;
    static final int IBV_QP_PKEY_INDEX = 1 << 4;
    static final int IBV_QP_PORT = 1 << 5;
    static final int IBV_QP_AV = 1 << 7;
    static final int IBV_QP_PATH_MTU = 1 << 8;
    static final int IBV_QP_TIMEOUT = 1 << 9;
    static final int IBV_QP_RETRY_CNT = 1 << 10;
    static final int IBV_QP_RNR_RETRY = 1 << 11;
    static final int IBV_QP_RQ_PSN = 1 << 12;
    static final int IBV_QP_MAX_QP_RD_ATOMIC = 1 << 13;
    static final int IBV_QP_MIN_RNR_TIMER = 1 << 15;
    static final int IBV_QP_SQ_PSN = 1 << 16;
    static final int IBV_QP_MAX_DEST_RD_ATOMIC = 1 << 17;
    static final int IBV_QP_DEST_QPN = 1 << 20;

    static final int IBV_WR_RDMA_WRITE = 0;
    static final int IBV_WR_RDMA_READ = 4;
    static final int IBV_SEND_SIGNALED = 1 << 1;
    static final int IBV_SEND_INLINE = 1 << 3;

    static final int IBV_WC_SUCCESS = 0;
    static final int IBV_WC_REM_INV_REQ_ERR = 9;
    static final int IBV_WC_REM_ACCESS_ERR = 10;

    static final int IBV_EVENT_CQ_ERR = 0;
    static final int IBV_EVENT_QP_FATAL = 1;
    static final int IBV_EVENT_QP_REQ_ERR = 2;
    static final int IBV_EVENT_QP_ACCESS_ERR = 3;
    static final int IBV_EVENT_DEVICE_FATAL = 8;
    static final int IBV_EVENT_PORT_ACTIVE = 9;
    static final int IBV_EVENT_PORT_ERR = 10;

    private Abi() {}

    static final class Device {
        static final Struct STRUCT = new Struct("ibv_device", 664);
        static final Field TRANSPORT_TYPE = STRUCT.field("transport_type", 20, 4);
        static final Field NAME = STRUCT.field("name", 24, 64);

        private Device() {}
    }

    /** The header's inline functions call through the table of operations. Only the part before its mutex. */
    static final class Context {
        static final Struct STRUCT = new Struct("ibv_context", 280);
        static final Field DEVICE = STRUCT.field("device", 0, 8);
        static final Field POLL_CQ = STRUCT.field("ops.poll_cq", 96, 8);
        static final Field REQ_NOTIFY_CQ = STRUCT.field("ops.req_notify_cq", 104, 8);
        static final Field POST_SEND = STRUCT.field("ops.post_send", 208, 8);
        static final Field ASYNC_FD = STRUCT.field("async_fd", 268, 4);

        private Context() {}
    }

    static final class DeviceAttr {
        static final Struct STRUCT = new Struct("ibv_device_attr", 232);
        static final Field VENDOR_ID = STRUCT.field("vendor_id", 96, 4);
        static final Field MAX_QP_WR = STRUCT.field("max_qp_wr", 112, 4);
        static final Field MAX_QP_RD_ATOM = STRUCT.field("max_qp_rd_atom", 144, 4);
        static final Field MAX_QP_INIT_RD_ATOM = STRUCT.field("max_qp_init_rd_atom", 156, 4);
        static final Field PHYS_PORT_CNT = STRUCT.field("phys_port_cnt", 227, 1);

        private DeviceAttr() {}
    }

    /** The struct grows with the library's releases, but the exported function fills only this much of it. */
    static final class PortAttr {
        static final Struct STRUCT = new Struct("ibv_port_attr", 48);
        static final Field STATE = STRUCT.field("state", 0, 4);
        static final Field ACTIVE_MTU = STRUCT.field("active_mtu", 8, 4);
        static final Field MAX_MSG_SZ = STRUCT.field("max_msg_sz", 20, 4);
        static final Field PKEY_TBL_LEN = STRUCT.field("pkey_tbl_len", 32, 2);
        static final Field LID = STRUCT.field("lid", 34, 2);
        static final Field LINK_LAYER = STRUCT.field("link_layer", 46, 1);
        static final Field FLAGS = STRUCT.field("flags", 47, 1);

        private PortAttr() {}
    }

    static final class GidEntry {
        static final Struct STRUCT = new Struct("ibv_gid_entry", 32);
        static final Field GID = STRUCT.field("gid", 0, 16);
        static final Field GID_INDEX = STRUCT.field("gid_index", 16, 4);
        static final Field PORT_NUM = STRUCT.field("port_num", 20, 4);
        static final Field GID_TYPE = STRUCT.field("gid_type", 24, 4);

        private GidEntry() {}
    }

    static final class Mr {
        static final Struct STRUCT = new Struct("ibv_mr", 48);
        static final Field LKEY = STRUCT.field("lkey", 36, 4);
        static final Field RKEY = STRUCT.field("rkey", 40, 4);

        private Mr() {}
    }

    static final class CompChannel {
        static final Struct STRUCT = new Struct("ibv_comp_channel", 16);
        static final Field FD = STRUCT.field("fd", 8, 4);

        private CompChannel() {}
    }

    /** Only the part before the struct's mutex, whose size depends on the architecture. */
    static final class Qp {
        static final Struct STRUCT = new Struct("ibv_qp", 64);
        static final Field QP_NUM = STRUCT.field("qp_num", 52, 4);

        private Qp() {}
    }

    static final class QpInitAttr {
        static final Struct STRUCT = new Struct("ibv_qp_init_attr", 64);
        static final Field SEND_CQ = STRUCT.field("send_cq", 8, 8);
        static final Field RECV_CQ = STRUCT.field("recv_cq", 16, 8);
        static final Field MAX_SEND_WR = STRUCT.field("cap.max_send_wr", 32, 4);
        static final Field MAX_RECV_WR = STRUCT.field("cap.max_recv_wr", 36, 4);
        static final Field MAX_SEND_SGE = STRUCT.field("cap.max_send_sge", 40, 4);
        static final Field MAX_RECV_SGE = STRUCT.field("cap.max_recv_sge", 44, 4);
        static final Field MAX_INLINE_DATA = STRUCT.field("cap.max_inline_data", 48, 4);
        static final Field QP_TYPE = STRUCT.field("qp_type", 52, 4);

        private QpInitAttr() {}
    }

    static final class QpAttr {
        static final Struct STRUCT = new Struct("ibv_qp_attr", 144);
        static final Field QP_STATE = STRUCT.field("qp_state", 0, 4);
        static final Field PATH_MTU = STRUCT.field("path_mtu", 8, 4);
        static final Field RQ_PSN = STRUCT.field("rq_psn", 20, 4);
        static final Field SQ_PSN = STRUCT.field("sq_psn", 24, 4);
        static final Field DEST_QP_NUM = STRUCT.field("dest_qp_num", 28, 4);
        static final Field QP_ACCESS_FLAGS = STRUCT.field("qp_access_flags", 32, 4);
        static final Field DGID = STRUCT.field("ah_attr.grh.dgid", 56, 16);
        static final Field SGID_INDEX = STRUCT.field("ah_attr.grh.sgid_index", 76, 1);
        static final Field HOP_LIMIT = STRUCT.field("ah_attr.grh.hop_limit", 77, 1);
        static final Field TRAFFIC_CLASS = STRUCT.field("ah_attr.grh.traffic_class", 78, 1);
        static final Field DLID = STRUCT.field("ah_attr.dlid", 80, 2);
        static final Field SL = STRUCT.field("ah_attr.sl", 82, 1);
        static final Field IS_GLOBAL = STRUCT.field("ah_attr.is_global", 85, 1);
        static final Field AH_PORT_NUM = STRUCT.field("ah_attr.port_num", 86, 1);
        static final Field PKEY_INDEX = STRUCT.field("pkey_index", 120, 2);
        static final Field MAX_RD_ATOMIC = STRUCT.field("max_rd_atomic", 126, 1);
        static final Field MAX_DEST_RD_ATOMIC = STRUCT.field("max_dest_rd_atomic", 127, 1);
        static final Field PORT_NUM = STRUCT.field("port_num", 129, 1);
        static final Field TIMEOUT = STRUCT.field("timeout", 130, 1);
        static final Field RETRY_CNT = STRUCT.field("retry_cnt", 131, 1);

        private QpAttr() {}
    }

    static final class SendWr {
        static final Struct STRUCT = new Struct("ibv_send_wr", 128);
        static final Field WR_ID = STRUCT.field("wr_id", 0, 8);
        static final Field NEXT = STRUCT.field("next", 8, 8);
        static final Field SG_LIST = STRUCT.field("sg_list", 16, 8);
        static final Field NUM_SGE = STRUCT.field("num_sge", 24, 4);
        static final Field OPCODE = STRUCT.field("opcode", 28, 4);
        static final Field SEND_FLAGS = STRUCT.field("send_flags", 32, 4);
        static final Field REMOTE_ADDR = STRUCT.field("wr.rdma.remote_addr", 40, 8);
        static final Field RKEY = STRUCT.field("wr.rdma.rkey", 48, 4);

        private SendWr() {}
    }

    static final class Sge {
        static final Struct STRUCT = new Struct("ibv_sge", 16);
        static final Field ADDR = STRUCT.field("addr", 0, 8);
        static final Field LENGTH = STRUCT.field("length", 8, 4);
        static final Field LKEY = STRUCT.field("lkey", 12, 4);

        private Sge() {}
    }

    static final class Wc {
        static final Struct STRUCT = new Struct("ibv_wc", 48);
        static final Field WR_ID = STRUCT.field("wr_id", 0, 8);
        static final Field STATUS = STRUCT.field("status", 8, 4);

        private Wc() {}
    }

    static final class AsyncEvent {
        static final Struct STRUCT = new Struct("ibv_async_event", 16);
        static final Field ELEMENT = STRUCT.field("element", 0, 8);
        static final Field PORT_NUM = STRUCT.field("element.port_num", 0, 4);
        static final Field EVENT_TYPE = STRUCT.field("event_type", 8, 4);

        private AsyncEvent() {}
    }
}
