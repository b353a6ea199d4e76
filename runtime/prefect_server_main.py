"""The Prefect server that fitflow starts for itself. It exits when its standard input closes, even by SIGKILL.

Run as a module with a port (0 for any) and `private` or `scheduler`. It prints its address once it accepts requests.
"""

import contextlib
import gc
import os
import socket
import sys
import threading
import time

_SHUTDOWN_TIMEOUT_SECONDS = 5


def main(port: int, is_scheduler: bool) -> None:
    # Only if the protocol is named does asyncio turn off Nagle's algorithm, which delays each response by 40 ms.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError:
        listener.bind(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    address = f"http://127.0.0.1:{port}/api"
    os.environ.update(PREFECT_API_URL=address, PREFECT_UI_API_URL=address, PREFECT_SERVER_API_PORT=str(port))
    servers = []

    def exit_with_parent() -> None:
        while os.read(0, 1):
            pass
        if servers:
            servers[0].should_exit = True
            time.sleep(_SHUTDOWN_TIMEOUT_SECONDS)
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()

    gc.disable()  # starting makes a million objects and no garbage
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    home = get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    migration_lock = FileLock(home / "fitflow-start.lock")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with migration_lock:  # two first starts would race on the database's migrations
                await super().startup(sockets)
            gc.freeze()
            gc.enable()
            if self.started:
                print(address, flush=True)
                threading.Thread(target=_warm_up_server, args=[address], daemon=True).start()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await self.lifespan.shutdown()  # its client has exited, so there are no requests to wait for
            os._exit(0)  # the records are written; tearing down the interpreter would take another second

    app = create_app(ephemeral=not is_scheduler, final=True)
    servers.append(Server(uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=1)))
    servers[0].run([listener])


def _warm_up_server(address: str) -> None:
    """The first query takes the server half a second, so run it while the client is still importing."""
    import httpx

    with contextlib.suppress(httpx.HTTPError), httpx.Client(verify=False, trust_env=False) as client:
        client.get(f"{address}/admin/version")
        for kind in ("flow_runs", "flows", "task_runs", "artifacts"):
            client.post(f"{address}/{kind}/filter", json={"limit": 1})


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "scheduler")
