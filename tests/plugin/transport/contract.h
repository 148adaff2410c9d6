// What NCCL expects of any transport. A program that links contract.cc names its transport:
//     INSTANTIATE_TEST_SUITE_P(Tcp, NetContract, testing::Values(&tcp_transport));
#pragma once

#include "tests/plugin/transport/fixture.h"

class NetContract : public TransportTest, public testing::WithParamInterface<const transport *>
{
protected:
    void SetUp() override
    {
        TransportTest::SetUp();
        ASSERT_EQ(start(*GetParam()), NCCL_SUCCESS) << testing::PrintToString(warnings());
    }
};

// Keeps an address that changes from run to run out of the tests' names.
inline void PrintTo(const transport *table, std::ostream *out)
{
    *out << table->name;
}
