// The module's functions for OPTIMIZE on a cluster: its driver, and its tasks.
#include "bridge.h"
#include "skipstone/error.h"
#include "skipstone/front_end.h"

namespace skipstone::python {
namespace {

template <typename Items, typename Convert>
Object list_of(const Items& items, const Convert& convert) {
  Object list = own(PyList_New(0));
  for (const auto& item : items) {
    if (PyList_Append(list.get(), convert(item).get()) != 0) throw PythonFailed();
  }
  return list;
}

std::optional<std::string> next_bytes(PyObject* iterator) {
  const Object item(PyIter_Next(iterator));
  if (PyErr_Occurred() != nullptr) throw PythonFailed();
  return item ? std::optional<std::string>(bytes_of(item.get())) : std::nullopt;
}

// This runs on one of the engine's threads, so Python's side keeps its own exception for the caller.
std::vector<std::string> call_deliver(PyObject* deliver, const Shipment& shipment) try {
  const Object jobs = list_of(shipment.jobs, to_bytes);
  const Object pieces = list_of(shipment.pieces, [](const Shipment::Piece& piece) {
    return own(Py_BuildValue("(nLy#)", piece.job, static_cast<long long>(piece.bytes), piece.text.data(),
                             piece.text.size()));
  });
  const Object shard_jobs =
      list_of(shipment.shard_jobs, [](size_t job) { return own(PyLong_FromSize_t(job)); });
  const Object answer = own(PyObject_CallFunctionObjArgs(deliver, to_bytes(shipment.table).get(), jobs.get(),
                                                         pieces.get(), shard_jobs.get(), nullptr));
  const Object each = own(PyObject_GetIter(answer.get()));
  std::vector<std::string> reports;
  while (auto report = next_bytes(each.get())) reports.push_back(*std::move(report));
  return reports;
} catch (const PythonFailed&) {
  PyErr_Clear();
  throw Error(ErrorKind::kIo, "The cluster's job failed. Nothing was committed");
}

}  // namespace

std::vector<std::string> ship(PyObject* deliver, const Shipment& shipment) {
  return with_lock([&] { return call_deliver(deliver, shipment); });
}

Object open_job(PyObject* arguments) {
  PyObject *table = nullptr, *job = nullptr;
  unpack(arguments, table, job);
  return to_handle(without_lock(
      [shared = bytes_of(table), own = bytes_of(job)] { return front_end::ShippedJob(shared, own); }));
}

Object read_piece(PyObject* arguments) {
  PyObject *handle = nullptr, *piece = nullptr, *send = nullptr;
  unpack(arguments, handle, piece, send);
  const auto& job = from_handle<front_end::ShippedJob>(handle);
  without_lock([&, note = bytes_of(piece)] {
    job.read(note, [&](size_t shard, const std::string& parcel) {
      with_lock([&] { own(PyObject_CallFunction(send, "ny#", shard, parcel.data(), parcel.size())); });
    });
  });
  return none();
}

Object write_shard(PyObject* arguments) {
  PyObject *handle = nullptr, *parcels = nullptr;
  unpack(arguments, handle, parcels);
  const auto& job = from_handle<front_end::ShippedJob>(handle);
  const Object each = own(PyObject_GetIter(parcels));
  return to_bytes(without_lock(
      [&] { return job.write([&] { return with_lock([&] { return next_bytes(each.get()); }); }); }));
}

}  // namespace skipstone::python
