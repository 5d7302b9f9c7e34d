from hunt import HUNT
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.models.test_models import DeterministicModel, make_output


class Hunter(DeterministicModel):
    """Submits the result of its hunt as its patch."""

    def __init__(self, model_name, **settings):
        command = f"echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; {HUNT}"
        super().__init__(model_name=model_name, outputs=[make_output("", [{"command": command}])])


class Remote:
    """Stands for a provider that offers commands and no engine."""

    def __init__(self, **settings):
        self._inner = DockerEnvironment(**settings)

    def __getattr__(self, name):
        if name == "container_id":
            raise AttributeError(name)
        return getattr(self._inner, name)
