/* Release 0.1.0's server library, as programs that are already compiled see it. */
#include <txtriage/server.h>

#define AT(type, field, offset) _Static_assert(offsetof(type, field) == (offset), #field)

AT(txtriage_procedure, result_bytes, sizeof(void*) + 4);
AT(txtriage_partition, worker_count, sizeof(void*));
AT(txtriage_catalog, check, 4 * sizeof(void*));
AT(txtriage_call, type, 12 + sizeof(void*));
_Static_assert(sizeof(txtriage_procedure) == sizeof(void*) + 8, "programs pass arrays of it");
_Static_assert(sizeof(txtriage_partition) == 2 * sizeof(void*), "programs pass arrays of it");
_Static_assert(sizeof(txtriage_catalog) == 6 * sizeof(void*), "programs allocate it");
_Static_assert(sizeof(txtriage_call) == 16 + sizeof(void*), "programs read arrays of it");
_Static_assert(TXTRIAGE_COMMITTED == 0 && TXTRIAGE_ROLLED_BACK == 1 && TXTRIAGE_CONFLICT == 2 &&
                   TXTRIAGE_BAD_CALL == 3 && TXTRIAGE_OUT_OF_RESOURCES == 4 &&
                   TXTRIAGE_OVERLOADED == 5 && TXTRIAGE_STOPPED + 2 == 0,
               "statuses");

const struct {
  const char* (*error)(void);
  txtriage_server* (*create)(int, char**);
  unsigned (*workers)(const txtriage_server*);
  const char* (*workload)(const txtriage_server*);
  const char* (*data_directory)(const txtriage_server*);
  int (*start)(txtriage_server*, const txtriage_catalog*);
  void (*stop)(txtriage_server*);
  void (*destroy)(txtriage_server*);
  int (*pin)(const txtriage_server*, unsigned);
  int (*poll)(txtriage_server*, unsigned, int, const txtriage_call**);
  int (*complete)(txtriage_server*, uint64_t, txtriage_status, const void*, size_t);
  int (*flush)(txtriage_server*, unsigned);
} library = {txtriage_error,
             txtriage_server_create,
             txtriage_server_workers,
             txtriage_server_workload,
             txtriage_server_data_directory,
             txtriage_server_start,
             txtriage_server_stop,
             txtriage_server_destroy,
             txtriage_pin,
             txtriage_poll,
             txtriage_complete,
             txtriage_flush};

int main(void) {
  char* argv[] = {"engine", "--port", "none"};
  return library.create(3, argv) == NULL && library.error()[0] != '\0' ? 0 : 1;
}
