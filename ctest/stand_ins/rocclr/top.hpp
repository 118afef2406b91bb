// With the two headers in device/, as much of ROCclr as its counter classes use.
#ifndef TOP_HPP
#define TOP_HPP

#include <atomic>
#include <cstdio>

// As in ROCclr, it is a block that needs no semicolon.
#define LogPrintfError(format, ...)                                                                          \
    {                                                                                                        \
        snprintf(amd::lastLogged, sizeof amd::lastLogged, format, __VA_ARGS__);                              \
    }

namespace amd {

inline char lastLogged[512];

class ReferenceCountedObject {
  public:
    void retain() {
        references_++;
    }
    void release() {
        if (--references_ == 0)
            delete this;
    }

  protected:
    virtual ~ReferenceCountedObject() = default;

  private:
    std::atomic<unsigned> references_{1};
};

} // namespace amd

#endif
