"""Train MAPPO with TorchRL: one actor for all the agents, and a critic of all they see."""

import functools

import torch
from jobs import Marks, answer, factory
from tensordict.nn import TensorDictModule
from torchrl.envs import ParallelEnv, PettingZooWrapper, SerialEnv
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

GROUP = "agent"


def one_copy(job: dict) -> PettingZooWrapper:
    return PettingZooWrapper(factory(job)(), categorical_actions=True)


def network(env, outputs: int, central: bool, key: tuple) -> TensorDictModule:
    agents, inputs = env.observation_spec[GROUP, "observation"].shape[-2:]
    mlp = MultiAgentMLP(
        inputs, outputs, agents, centralized=central, share_params=True, depth=2, num_cells=64
    )
    return TensorDictModule(mlp, [(GROUP, "observation")], [key])


def run(job: dict) -> dict:
    """Each of the job's threads is a process that steps its share of the copies."""
    torch.set_num_threads(1)
    ppo, marks, processes = job["settings"], Marks(job), job["threads"]
    share = functools.partial(SerialEnv, ppo["copies"] // processes, lambda: one_copy(job))
    env = share() if processes == 1 else ParallelEnv(processes, share)
    options = env.full_action_spec[GROUP, "action"].space.n
    actor = ProbabilisticActor(
        network(env, options, False, (GROUP, "logits")),
        in_keys={"logits": (GROUP, "logits")},
        out_keys=[(GROUP, "action")],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    loss = ClipPPOLoss(actor, network(env, 1, True, (GROUP, "value")), entropy_coeff=0.0)
    loss.set_keys(
        **{key: (GROUP, key) for key in ("reward", "action", "value", "done", "terminated")}
    )
    loss.make_value_estimator(ValueEstimators.GAE, gamma=ppo["gamma"], lmbda=ppo["gae_lambda"])
    optimizer, steps = torch.optim.Adam(loss.parameters(), ppo["learning_rate"]), 0
    while not marks.note(steps):
        with torch.no_grad():
            rows = env.rollout(ppo["rollout_steps"], actor, break_when_any_done=False)
            loss.value_estimator(rows, params=loss.critic_network_params)
        rows, steps = rows.reshape(-1), steps + rows.numel()
        for _ in range(ppo["epochs"]):
            for index in torch.randperm(len(rows)).split(ppo["minibatch_size"]):
                parts = loss(rows[index])
                optimizer.zero_grad()
                (parts["loss_objective"] + parts["loss_critic"]).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
                optimizer.step()
    env.close()
    return {"marks": marks[1:]}


if __name__ == "__main__":
    answer(run)
