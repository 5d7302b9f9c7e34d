from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.nop import NopAgent
from harbor.environments.docker.docker import DockerEnvironment
from hunt import HUNT


class Hunter(NopAgent):
    capabilities = AgentCapabilities(skills=True, mcp_servers=True)

    @staticmethod
    def name():
        return "hunter"

    async def run(self, instruction, environment, context):
        can_search = any("search" in server.name for server in self.mcp_servers)
        found = "FOUND" if can_search else (await environment.exec(HUNT)).stdout
        (self.logs_dir / "hunt.txt").write_text(found.strip())


class Remote(DockerEnvironment):
    """Stands for a provider that offers commands and no engine."""

    @staticmethod
    def type():
        return "remote"
