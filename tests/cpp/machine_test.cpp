#include "sorus/cuda/load/machine.h"

#include <gtest/gtest.h>

#include <fstream>

#include "sorus/core/platform.h"

namespace sorus::cuda {
namespace {

namespace fs = std::filesystem;

TEST(Machine, OnlyADisplayControllerOfNvidiasIsACard) {
  const fs::path root = fs::path(testing::TempDir()) / cat("sorus-bus-", platform::process_id());
  const auto plug_in = [&](const char* slot, const char* vendor, const char* device_class) {
    const fs::path device = root / "sys/bus/pci/devices" / slot;
    fs::create_directories(device);
    fs::create_directories(root / "proc/bus/pci");
    std::ofstream(device / "vendor") << "0x" << vendor << "\n";
    std::ofstream(device / "class") << device_class << "\n";
    std::ofstream(root / "proc/bus/pci/devices", std::ios::app)
        << slot << "\t" << vendor << "2330\t0\n";
  };
  EXPECT_FALSE(has_card_on_bus(root));
  plug_in("0010", "8086", "0x030000");
  EXPECT_FALSE(has_card_on_bus(root));
  plug_in("0100", "10de", "0x060400");
  EXPECT_FALSE(has_card_on_bus(root));
  plug_in("0200", "10de", "0x030200");
  EXPECT_TRUE(has_card_on_bus(root));
  fs::remove_all(root);
}

}  // namespace
}  // namespace sorus::cuda
