// It is built once for each library, so that a client with one can talk to a server with the other.

#include "sealing/aead.h"

#include <gtest/gtest.h>

#include "sealing/packets.h"

namespace txtriage::sealing {
namespace {

std::vector<std::byte> from_hex(const std::string& hex) {
  std::vector<std::byte> bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

// Python's `cryptography` gives the same.
const Aead kAead(wire::load<Key>(from_hex("000102030405060708090a0b0c0d0e0f").data()));
const Nonce kNonce(0x2021222324252627, 0x28292a2b);
const std::vector<std::byte> kAssociated = from_hex("4041424344454647");
const std::vector<std::byte> kText = from_hex("808182838485868788898a8b8c8d8e8f90919293");
const std::vector<std::byte> kSealed =
    from_hex("407490270275ff8e33c1055ffd421af15820e70d157278e9dbe8a304763518a9367447a5");

TEST(Aead, IsAesGcmAlsoInPlace) {
  std::vector<std::byte> bytes = kText;
  bytes.resize(kSealed.size());
  kAead.seal(kNonce, kAssociated, std::span(bytes).first(kText.size()), bytes.data());
  EXPECT_EQ(bytes, kSealed);
  ASSERT_TRUE(kAead.open(kNonce, kAssociated, bytes, bytes.data()));
  bytes.resize(kText.size());
  EXPECT_EQ(bytes, kText);
}

TEST(Aead, SealsNothingWithATag) {
  std::vector<std::byte> tag(kTagBytes);
  kAead.seal(kNonce, kAssociated, {}, tag.data());
  EXPECT_EQ(tag, from_hex("dcb281bf15608b81d6f0bf1900a2fe25"));
  EXPECT_TRUE(kAead.open(kNonce, kAssociated, tag, tag.data()));
}

TEST(Aead, OpensNothingChangedOrCut) {
  std::vector<std::byte> out(kSealed.size());
  for (std::size_t at = 0; at < kSealed.size(); ++at) {
    std::vector<std::byte> changed = kSealed;
    changed[at] ^= std::byte{1};
    EXPECT_FALSE(kAead.open(kNonce, kAssociated, changed, out.data())) << at;
    EXPECT_FALSE(kAead.open(kNonce, kAssociated, std::span(kSealed).first(at), out.data())) << at;
  }
  EXPECT_FALSE(kAead.open(kNonce, {}, kSealed, out.data()));
  EXPECT_FALSE(kAead.open({0, 0}, kAssociated, kSealed, out.data()));
}

TEST(Aead, ArgumentsAndResultsAreSealedAsDocumented) {
  const wire::RequestId id{0xb1b2, 0xd1d2d3d4, 0xa1a2a3a4};
  std::vector<std::byte> out(kSealed.size());
  seal_arguments(kAead, id, 0xc1, kText, out.data());
  EXPECT_EQ(out,
            from_hex("24fea29b7788b587918de8331916869131598d707736865e037f9d6fb449c6062a52d8d2"));
  seal_result(kAead, 0xe1e2e3e4e5e6e7, {id, wire::Status::kRolledBack, kText}, out.data());
  EXPECT_EQ(out,
            from_hex("95bc678d561adcb47ed026b0c002ad37330b0f1130d7b732447865a372c4d52cfe4c8d76"));
}

}  // namespace
}  // namespace txtriage::sealing
