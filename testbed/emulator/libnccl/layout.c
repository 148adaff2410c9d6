#include "testbed/emulator/libnccl/layout.h"

#include "common/base/array.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define OLDEST_RELEASE 22700
#define MAX_MEMBERS 20

struct layout layout;

/* A struct that the releases from `since` to before `until` have. Zero leaves that end open. */
struct wanted_struct {
    const char *name;
    int since;
    int until;
    struct member *whole;
    struct {
        const char *path;
        struct member *member;
    } members[MAX_MEMBERS];
};

#define COMM_MEMBERS                                                                          \
    {                                                                                         \
        {"rank", &layout.comm.rank}, {"nRanks", &layout.comm.ranks},                          \
            {"buffSizes", &layout.comm.buffer_bytes}, {"abortFlag", &layout.comm.abort_flag}, \
            {"channels", &layout.comm.channels}, {"workStarted", &layout.comm.started},       \
            {"workCompleted", &layout.comm.completed},                                        \
    }

static const struct wanted_struct wanted[] = {
    {"ncclDevKernelArgs",
     .whole = &layout.launch.whole,
     {{"comm", &layout.launch.comm},
      {"channelMask", &layout.launch.channel_mask},
      {"workStorageType", &layout.launch.storage_type},
      {"workMask", &layout.launch.work_mask},
      {"workBuf", &layout.launch.work_buffer}}},
    {"ncclDevWorkBatch",
     .whole = &layout.batch.whole,
     {{"nextJump", &layout.batch.next_jump},
      {"nextExtends", &layout.batch.next_extends},
      {"workType", &layout.batch.work_type},
      {"funcId", &layout.batch.function},
      {"offsetBase", &layout.batch.base},
      {"offsetBitset", &layout.batch.offsets}}},
    {"ncclDevWorkColl",
     .whole = &layout.collective.whole,
     {{"channelLo", &layout.collective.first_channel},
      {"channelHi", &layout.collective.last_channel},
      {"root", &layout.collective.root},
      {"sendbuff", &layout.collective.input},
      {"recvbuff", &layout.collective.output},
      {"netRegUsed", &layout.collective.is_registered},
      {"isOneRPN", &layout.collective.is_alone_on_host},
      {"profilerEnabled", &layout.collective.is_profiled},
      {"cbd.countLo", &layout.collective.count[0]},
      {"cbd.countMid", &layout.collective.count[1]},
      {"cbd.countHi", &layout.collective.count[2]},
      {"cbd.chunkGrainsLo", &layout.collective.chunk_grains[0]},
      {"cbd.chunkGrainsMid", &layout.collective.chunk_grains[1]},
      {"cbd.chunkGrainsHi", &layout.collective.chunk_grains[2]}}},
    {"ncclDevWorkP2p",
     .whole = &layout.p2p.whole,
     {{"nP2pChannels", &layout.p2p.channels},
      {"channelBase", &layout.p2p.first_channel},
      {"profilerEnabled", &layout.p2p.is_profiled},
      {"sendAddr", &layout.p2p.send.data},
      {"sendBytes", &layout.p2p.send.bytes},
      {"sendRank", &layout.p2p.send.peer},
      {"nSendChannels", &layout.p2p.send.parts},
      {"sendChunkSize_u32fp8", &layout.p2p.send.chunk},
      {"sendProtoLL", &layout.p2p.send.is_ll},
      {"sendNetReg", &layout.p2p.send.is_registered},
      {"recvAddr", &layout.p2p.receive.data},
      {"recvBytes", &layout.p2p.receive.bytes},
      {"recvRank", &layout.p2p.receive.peer},
      {"nRecvChannels", &layout.p2p.receive.parts},
      {"recvChunkSize_u32fp8", &layout.p2p.receive.chunk},
      {"recvProtoLL", &layout.p2p.receive.is_ll},
      {"recvNetReg", &layout.p2p.receive.is_registered}}},
    {"ncclDevWorkBcast",
     .since = 22902,
     .whole = &layout.broadcast.whole,
     {{"ringDepth", &layout.broadcast.depth},
      {"chunkSize", &layout.broadcast.chunk_bytes},
      {"sendbuff", &layout.broadcast.input},
      {"recvbuff", &layout.broadcast.output},
      {"bytes", &layout.broadcast.bytes},
      {"bytes_done", &layout.broadcast.done_bytes}}},
    {"ncclDevComm", .until = 22800, .members = COMM_MEMBERS},
    {"ncclKernelComm", .since = 22800, .members = COMM_MEMBERS},
    {"ncclDevChannel",
     .whole = &layout.channel.whole,
     {{"peers", &layout.channel.peers},
      {"ring.prev", &layout.channel.previous},
      {"ring.next", &layout.channel.next},
      {"ring.index", &layout.channel.position},
      {"ring.userRanks", &layout.channel.ring},
      {"tree.up", &layout.channel.parent},
      {"tree.down", &layout.channel.children},
      {"workCounter", &layout.channel.work_count}}},
    {"ncclDevChannelPeer",
     .members = {{"send", &layout.peer.send}, {"recv", &layout.peer.receive}}},
    {"ncclConnInfo",
     .whole = &layout.connection.whole,
     {{"buffs", &layout.connection.buffers},
      {"tail", &layout.connection.tail},
      {"head", &layout.connection.head},
      {"flags", &layout.connection.flags},
      {"stepSize", &layout.connection.step_bytes},
      {"connFifo", &layout.connection.fifo},
      {"step", &layout.connection.step}}},
    {"ncclConnFifo",
     .whole = &layout.fifo.whole,
     {{"mode", &layout.fifo.mode}, {"offset", &layout.fifo.offset}, {"size", &layout.fifo.size}}},
    {"ncclDevProfiler", .whole = &layout.stamps},
};

int64_t member_value(const void *object, struct member member)
{
    const size_t shift = member.first_bit % 8;
    uint64_t word = 0;

    memcpy(&word, member_address(object, member), (shift + member.bits + 7) / 8);
    if (member.bits == 64)
        return (int64_t)word;
    if (member.bits == 32)
        return (int32_t)word;
    return (int64_t)(word >> shift & ((UINT64_C(1) << member.bits) - 1));
}

/* Zero where the entry has no such attribute. */
static size_t number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static size_t bits_of(Dwarf_Die *type)
{
    Dwarf_Word bytes = 0;

    dwarf_aggregate_size(type, &bytes);
    return 8 * bytes;
}

static struct member place_of(Dwarf_Die *field, Dwarf_Die *type)
{
    const size_t width = number_of(field, DW_AT_bit_size);
    size_t first_bit =
        8 * number_of(field, DW_AT_data_member_location) + number_of(field, DW_AT_data_bit_offset);

    /* Before DWARF 5, a bit field is placed from the high end of its storage. */
    if (dwarf_hasattr(field, DW_AT_bit_offset))
        first_bit += bits_of(type) - number_of(field, DW_AT_bit_offset) - width;
    return (struct member){first_bit, width > 0 ? width : bits_of(type)};
}

/* Follows a path such as "ring.prev", looking inside nameless members too. */
static bool find_member(Dwarf_Die *type, const char *path, struct member *member)
{
    const size_t length = strcspn(path, ".");
    Dwarf_Die field;

    for (int end = dwarf_child(type, &field); !end; end = dwarf_siblingof(&field, &field)) {
        const char *name = dwarf_diename(&field);
        Dwarf_Attribute attribute;
        Dwarf_Die inner;

        if (dwarf_tag(&field) != DW_TAG_member ||
            (name && (strlen(name) != length || strncmp(name, path, length) != 0)) ||
            !dwarf_formref_die(dwarf_attr(&field, DW_AT_type, &attribute), &inner) ||
            dwarf_peel_type(&inner, &inner) != 0)
            continue;
        if (name && path[length] == '\0') {
            *member = place_of(&field, &inner);
            return true;
        }
        if (find_member(&inner, name ? path + length + 1 : path, member)) {
            member->first_bit += place_of(&field, &inner).first_bit;
            return true;
        }
    }
    return false;
}

/* Some unit's definition of it. The first few units define them all, so the search is short. */
static bool find_struct(Dwarf *dwarf, const char *name, Dwarf_Die *found)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die top;

    while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0) {
        for (int end = dwarf_child(&top, found); !end; end = dwarf_siblingof(found, found)) {
            if (dwarf_tag(found) == DW_TAG_structure_type && dwarf_diename(found) &&
                strcmp(dwarf_diename(found), name) == 0 && !dwarf_hasattr(found, DW_AT_declaration))
                return true;
        }
    }
    return false;
}

static bool read_struct(Dwarf *dwarf, const struct wanted_struct *one, struct error *error)
{
    Dwarf_Die type;

    if (layout.release < one->since || (one->until > 0 && layout.release >= one->until))
        return true;
    if (!find_struct(dwarf, one->name, &type))
        return error_set(error, "it has no struct %s", one->name);
    if (one->whole)
        *one->whole = (struct member){0, bits_of(&type)};
    for (size_t i = 0; i < MAX_MEMBERS && one->members[i].path; i++) {
        if (!find_member(&type, one->members[i].path, one->members[i].member))
            return error_set(error, "its struct %s has no %s", one->name, one->members[i].path);
    }
    return true;
}

bool layout_read(Elf *elf, int release, struct error *error)
{
    if (release < OLDEST_RELEASE)
        return error_set(error, "it is older than 2.27");

    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    bool is_read = true;

    if (!dwarf)
        return error_set(error, "it has no debug information; NVIDIA's wheels from 2.27.3 to "
                                "2.32.3 have it");
    layout.release = release;
    for (size_t i = 0; i < COUNT_OF(wanted) && is_read; i++)
        is_read = read_struct(dwarf, &wanted[i], error);
    dwarf_end(dwarf);
    return is_read;
}
